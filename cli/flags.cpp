#include "cli/flags.hpp"

#include "launcher/launchers.hpp"
#include "model/examples.hpp"

namespace gpuseat::cli {

Error bad_value(std::string_view names, std::string_view text, std::string fix) {
  return {"bad-usage", fmt::format("{} can't be {}.", split(names, ',').front(), excerpt(text)),
          std::move(fix)};
}

Flag switch_flag(std::string names, std::string help, bool& target, bool value) {
  return {std::move(names), "", std::move(help),
          [&target, value](const std::string&) { target = value; }};
}

Flag text_flag(std::string names, std::string value, std::string help, std::string& target) {
  // An unset shell variable must not pass for a flag that was left out.
  auto take = [names, value, &target](const std::string& text) {
    if (text.empty())
      throw bad_value(names, text, fmt::format("Give a {}, or leave the flag out.", value));
    target = text;
  };
  return {std::move(names), std::move(value), std::move(help), std::move(take)};
}

Flag number_flag(const std::string& names, std::string help, std::optional<int>& target) {
  return {names, "N", std::move(help), [names, &target](const std::string& text) {
            target = parse_number(trim(text));
            if (!target) throw bad_value(names, text, "Give a whole number.");
          }};
}

Flags operator+(Flags left, const Flags& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

Flag seconds_flag(const std::string& name, std::string help, std::chrono::milliseconds& target) {
  return {name, "SECONDS", std::move(help), [name, &target](const std::string& text) {
            constexpr double day = 86'400;
            const double seconds = parse_real(text).value_or(0);
            if (!(seconds > 0) || seconds > day)
              throw bad_value(name, text, "Give a number of seconds, above 0 and up to 86400.");
            target = std::chrono::ceil<std::chrono::milliseconds>(
                std::chrono::duration<double>(seconds));
          }};
}

Flag size_flag(const std::string& names, std::string help, std::uint64_t& target) {
  return {names, "SIZE", std::move(help), [names, &target](const std::string& text) {
            const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
            const std::string unit = lower(trim(text.substr(end)));
            const auto power = unit.empty() ? 0 : std::string_view("bkmg").find(unit[0]);
            const bool known = unit.size() <= 1 || unit.substr(1) == "b" || unit.substr(1) == "ib";
            const double number = parse_real(text.substr(0, end)).value_or(0);
            const double bytes = known && power <= 3 ? number * (1U << (10 * power)) : 0;
            if (bytes < 1 || bytes > 0x1p40)
              throw bad_value(names, text, "Give a size from 1 to 1024G, such as 4K, 64M or 1G.");
            target = static_cast<std::uint64_t>(bytes);
          }};
}

Flag deadline_flag(Options& options) {
  return seconds_flag("--deadline", "How long a vendor's library may take to answer (default 10)",
                      options.deadline);
}

Flags machine_flags(Options& options) {
  const auto names = join(examples(), ", ", [](const Example& example) { return example.name; });
  return {
      text_flag(
          "--machine", "FILE",
          "An hwloc XML file or a snapshot in place of this node, or example:NAME (" + names + ")",
          options.machine),
      choice_flag<Vendor>("--vendor", "Whose GPUs (default: the vendor with the most usable ones)",
                          options.vendor),
      deadline_flag(options)};
}

Flags survey_flags(Options& options) {
  return machine_flags(options) +
         Flags{choice_flag<Ask>("--ask",
                                "Whether to ask the real runtime, in a child process (default "
                                "auto: where prediction is uncertain)",
                                options.ask)};
}

Flags plan_flags(PlanOptions& options) {
  return {
      choice_flag<Policy>("--policy",
                          "block (default): neighbouring ranks get neighbouring GPUs; round-robin: "
                          "rank r gets GPU r mod V",
                          options.policy),
      choice_flag<Expose>("--expose",
                          "What the program sees: its own GPUs (default), all with its own first, "
                          "or all unchanged (default under torchrun and DeepSpeed)",
                          options.expose),
      choice_flag<Cores>("--cores",
                         "Only cores near a rank's GPUs, or the whole pool (default auto: near, "
                         "unless that starves a rank)",
                         options.cores),
      number_flag("--gpus-per-rank", "Give each rank this many GPUs", options.gpus_per_rank),
      {"--cpus", "LIST", "The pool of CPUs to divide, such as 0-15,64-79",
       [&options](const std::string& text) {
         options.cpus = CpuSet::parse(text);
         if (options.cpus->empty())
           throw bad_value("--cpus", text, "Give a list such as 0-15,64-79.");
       }},
      switch_flag("--no-share", "Fail rather than put two ranks on one GPU", options.share, false),
      switch_flag("--nic",
                  "Also export the nearest NIC for UCX, NCCL or libfabric, where none is set",
                  options.export_nic)};
}

Flags rank_flags(SeatOptions& options) {
  const auto names =
      join(launchers(), ", ", [](const Launcher& launcher) { return launcher.name; });
  return {text_flag("--launcher", "NAME",
                    "Whose variables give the rank (default: the innermost): " + names + ", none",
                    options.launcher),
          number_flag("--local-rank", "This rank's number on its node, from 0", options.local_rank),
          number_flag("--local-size", "How many ranks the node has", options.local_size)};
}

Flags bind_flags(SeatOptions& options) {
  return {choice_flag<Bind>("--bind", "Bind CPUs (default), also prefer near memory, or do neither",
                            options.bind),
          switch_flag("--rebind", "Replace even a binding that the launcher was asked for",
                      options.rebind)};
}

}  // namespace gpuseat::cli
