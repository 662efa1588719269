#include "cli/bench.hpp"

#include "cli/flags.hpp"
#include "node/recording.hpp"

namespace gpuseat::cli {

Flags Bench::common_flags() {
  SeatOptions& options = seat_.options;
  Flags survey = survey_flags(options);
  std::erase_if(survey, [](const Flag& flag) { return flag.names == "--machine"; });
  return Flags{seconds_flag("--timeout", "Give up when one step takes this long (default 60)",
                            timeout_)} +
         record_flags(record_) + plan_flags(options) + bind_flags(options) + rank_flags(options) +
         survey;
}

Record Bench::sit_and_observe(const Call& call, Survey& survey) const {
  const Seated seated = sit_down(call, seat_, record_scope);
  survey = under_variables(seated.survey, seated.seat.env);
  return observe_seated(seated, record_);
}

void Bench::keep(const Call& call, const Record& record) const {
  const std::string folder = record_.folder_under(call.caller.environment);
  if (!folder.empty()) try_to_write(call, folder, record);
}

}  // namespace gpuseat::cli
