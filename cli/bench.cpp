#include "cli/bench.hpp"

#include "cli/flags.hpp"
#include "cli/seating.hpp"
#include "discovery/rules/visibility.hpp"

namespace gpuseat::cli {

Flags Bench::with_timeout(Flags flags) {
  flags.push_back(
      seconds_flag("--timeout", "Give up when one step takes this long (default 60)", timeout_));
  return flags;
}

Record Bench::seat_and_observe(const Call& call, Survey& survey) {
  const Request& request = request_.emplace(call.request());
  const SeatedRank seated = seat_this_rank(call, request, GpuNeed::required, Verbosity::quiet);
  if (seated.seat.gpus.empty()) {
    throw usage_error(fmt::format("{} leaves this rank no GPU to measure.",
                                  request.settings.blame("--gpu-ranks")),
                      "Start only the ranks that are to have one.");
  }
  grant_ = seated.seating.survey.granted_gpus();
  survey = under_variables(seated.seating.survey, seated.seat.env);
  return observe_seated(seated);
}

void Bench::keep(const Call& call, const Record& record) const {
  if (!request_ || request_->settings.record.empty()) return;
  // The measuring has its own timeout, so the deadline starts anew for the record.
  try_to_write(call, request_->with(request_->helpers.restarted()), record);
}

}  // namespace gpuseat::cli
