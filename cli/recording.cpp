#include "cli/recording.hpp"

#include <algorithm>

#include "cli/flags.hpp"
#include "node/recording.hpp"
#include "placement/exports.hpp"
#include "placement/plan.hpp"

namespace gpuseat::cli {

Flag env_flag(Words& patterns) {
  return {"--env", "PATTERN",
          "Also record the variables that match, such as 'NCCL_*', with secrets masked; may be "
          "repeated",
          [&patterns](const std::string& text) {
            for (const auto pattern : split(text, ',')) patterns.emplace_back(trim(pattern));
          }};
}

Flags record_flags(RecordChoices& choices) {
  return {text_flag("--record", "DIR", "Leave a record of this rank there, for gpuseat audit",
                    choices.folder),
          env_flag(choices.patterns)};
}

Record observe_seated(const Seated& seated, const RecordChoices& choices) {
  Record record =
      observe(under_variables(seated.survey, seated.seat.env), seated.self, choices.patterns);
  for (const Device& gpu : granted_gpus(seated.survey)) {
    if (std::ranges::count(record.granted, gpu.id, &Gpu::id) > 0) continue;
    Gpu& hidden = record.granted.emplace_back(gpu);
    hidden.ordinal.reset();
    hidden.hidden_by = "this rank's seat";
  }
  return record;
}

std::string speaker_of(const Record& record) {
  return fmt::format("gpuseat [{} {}]", escaped(record.host),
                     seat_name(record.local_rank.value_or(0), record.local_size));
}

void tell_caveats(const Call& call, const Record& record) {
  // Having no GPU is a record's content, and no fault of it.
  if (record.local_rank != 0 || record.visible.empty()) return;
  for (const Finding& finding : record.findings) {
    if (finding.severity == Severity::warning) call.console.tell(finding, speaker_of(record));
  }
}

void try_to_write(const Call& call, const std::string& folder, const Record& record) {
  try {
    save_record(folder, record);
  } catch (const Error& error) {
    Finding finding = error.finding();
    finding.severity = Severity::warning;
    call.console.tell(finding, speaker_of(record));
  }
}

}  // namespace gpuseat::cli
