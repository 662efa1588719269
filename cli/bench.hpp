// What the benchmarks and the check share.
#pragma once

#include "cli/recording.hpp"
#include "measure/allreduce.hpp"

namespace gpuseat::cli {

/// The benchmarks and `check` take a seat as `run` does, and always read the serial numbers.
inline const CommandSettings bench_settings{
    {Group::plan, Group::rank, Group::record, Group::env, Group::look, Group::deadline},
    {{"--serials", "yes"}}};

class Bench : public Command {
 protected:
  /// `flags`, and --timeout.
  Flags with_timeout(Flags flags);
  /// Takes the seat and records it. `survey` becomes the node as this rank then sees it.
  Record seat_and_record(const Invocation& invocation, Scan& scan);
  /// Writes the record, if one was asked for.
  void keep(const Invocation& invocation, const Record& record) const;
  /// The GPUs that the node's ranks divided, as the seat was taken.
  [[nodiscard]] const std::vector<Device>& grant() const { return grant_; }
  [[nodiscard]] std::chrono::milliseconds timeout() const { return timeout_; }

 private:
  std::optional<Request> request_;
  std::vector<Device> grant_;
  std::chrono::milliseconds timeout_{60'000};
};

/// gpuseat itself links no MPI, so it hands this command to gpuseat-allreduce, which overrides
/// run().
class Allreduce : public Bench {
 public:
  [[nodiscard]] Usage usage() const override;
  Flags flags() override;
  int run(const Invocation& invocation) override;

 protected:
  [[nodiscard]] const bench::AllreduceSettings& settings() const { return settings_; }
  /// Empty if none was asked for.
  [[nodiscard]] const std::string& json_file() const { return json_file_; }

 private:
  bench::AllreduceSettings settings_;
  std::string json_file_;
};

}  // namespace gpuseat::cli
