#include "cli/bench.hpp"
#include "cli/exec.hpp"
#include "cli/flags.hpp"

namespace gpuseat::cli {
namespace {

Flag count_flag(const std::string& names, std::string help, int least, int& target) {
  return {names, "N", std::move(help), [names, least, &target](const std::string& text) {
            target = parse_number(text).value_or(-1);
            if (target < least)
              throw bad_value(first_name(names), text,
                              fmt::format("Give a whole number of at least {}.", least));
          }};
}

template <typename Enum>
Flag one_or_all_flag(const std::string& names, const char* value, const char* default_value,
                     std::vector<Enum>& target) {
  return {names, value,
          fmt::format("{}, or all (default {})", join(spellings(Enum{}), ", "), default_value),
          [names, &target](const std::string& text) {
            target.clear();
            if (text != "all")
              return target.push_back(parse_choice<Enum>(names.substr(0, 2), text));
            for (std::size_t at = 0; at < spellings(Enum{}).size(); ++at)
              target.push_back(static_cast<Enum>(at));
          }};
}

}  // namespace

Usage Allreduce::usage() const {
  return {"bench allreduce",
          "Measure and verify an NCCL or RCCL all-reduce across the job, with nccl-tests' flags",
          "mpiexec -n 8 gpuseat bench allreduce -b 8 -e 1G -f 2\nsrun --mpi=pmix gpuseat bench "
          "allreduce -b 1G -e 1G -d bfloat16 -J out.json",
          bench_settings};
}

Flags Allreduce::flags() {
  return with_timeout(
      {size_flag("-b,--minbytes", "Smallest message size (default 32M)", settings_.smallest),
       size_flag("-e,--maxbytes", "Largest message size (default 32M)", settings_.largest),
       size_flag("-i,--stepbytes", "Increment between message sizes (default 1M)",
                 settings_.step_bytes),
       count_flag("-f,--stepfactor", "Factor between sizes, instead of -i", 1,
                  settings_.step_factor),
       count_flag("-n,--iters", "Timed iterations per size (default 20)", 1, settings_.iterations),
       count_flag("-w,--warmup_iters", "Warm-up iterations (default 1)", 0, settings_.warm_ups),
       count_flag("-c,--check", "Verified iterations (default 1)", 0, settings_.checks),
       one_or_all_flag("-o,--op", "OPERATION", "sum", settings_.operations),
       one_or_all_flag("-d,--datatype", "TYPE", "float", settings_.elements),
       {"-g,--ngpus", "1", "GPUs per rank, as in nccl-tests; must be 1",
        [](const std::string& text) {
          if (text != "1") throw bad_value("-g", text, "Start one rank for each GPU.");
        }},
       text_flag("-J,--output_file", "FILE", "Also write nccl-tests' JSON, with serials and UUIDs",
                 json_file_)});
}

int Allreduce::run(const Invocation& invocation) {
  Words words = invocation.words;
  words.insert(words.begin(), real_path(invocation.caller.helper) + "-allreduce");
  exec(words);
  words.front() = "gpuseat-allreduce";
  exec(words);
  throw Error("helper-failed"_code,
              "gpuseat-allreduce is neither beside gpuseat nor on PATH. It is built only if CMake "
              "finds MPI.",
              "Build gpuseat with your MPI: cmake --preset release -DMPI_C_COMPILER=mpicc");
}

std::unique_ptr<Command> bench_allreduce_command() { return std::make_unique<Allreduce>(); }

}  // namespace gpuseat::cli
