#include "settings/table.hpp"

#include <algorithm>

#include "base/cpu_text.hpp"
#include "base/limits.hpp"
#include "model/examples.hpp"

namespace gpuseat {
namespace {

template <typename Value>
Value without_optional(const std::optional<Value>&);
template <typename Value>
Value without_optional(const Value&);

CpuSet parse_ranks(std::string_view name, std::string_view text) {
  const auto ranks = parse_cpu_list(text);
  if (ranks && !ranks->empty()) return *ranks;
  throw bad_value(name, text, "Give local ranks and rising ranges, with commas: 0-3,8.");
}

CpuSet parse_cpus(std::string_view name, std::string_view text) {
  const auto cpus = parse_cpu_list_or_masks(text);
  if (cpus && !cpus->empty()) return *cpus;
  throw bad_value(name, text,
                  fmt::format("Give numbers below {} and rising ranges, with commas: 0-15,64-79. "
                              "Or give one hex mask: 0xffff.",
                              limits::cpus));
}

template <auto member>
constexpr ValueType type_of() {
  using Value = decltype(without_optional(Settings().*member));
  ValueType type{ValueKind::text, [] { return std::string(); }, nullptr};
  if constexpr (std::is_same_v<Value, bool>) type.kind = ValueKind::on_off;
  if constexpr (std::is_same_v<Value, int>) type.kind = ValueKind::whole_number;
  if constexpr (std::is_same_v<Value, std::chrono::milliseconds>) type.kind = ValueKind::seconds;
  if constexpr (std::is_enum_v<Value>) {
    type.kind = ValueKind::word;
    type.words = [] { return join(spellings(Value{}), "|"); };
  }
  type.take = [](Settings& settings, std::string_view name, std::string_view text) {
    auto& target = settings.*member;
    if constexpr (std::is_same_v<Value, bool>) {
      target = parse_switch(name, text);
    } else if constexpr (std::is_same_v<Value, int>) {
      target = parse_whole_number(name, text);
    } else if constexpr (std::is_same_v<Value, std::chrono::milliseconds>) {
      target = parse_seconds(name, text);
    } else if constexpr (std::is_enum_v<Value>) {
      target = parse_choice<Value>(name, text);
    } else if constexpr (std::is_same_v<Value, CpuSet>) {
      target = parse_cpus(name, text);
    } else if constexpr (std::is_same_v<Value, std::string>) {
      // An unset shell variable must not pass for a flag that was left out.
      if (text.empty()) throw bad_value(name, text, "Give a value, or leave it out.");
      target = text;
    } else {
      for (const auto item : split(text, ',')) {
        for (const auto word : split(trim(item), ' ')) {
          if (!word.empty()) target.emplace_back(word);
        }
      }
    }
  };
  return type;
}

template <auto member, auto parse>
constexpr ValueType parsed_by(ValueKind kind) {
  return {kind, [] { return std::string(); },
          [](Settings& settings, std::string_view name, std::string_view text) {
            settings.*member = parse(name, text);
          }};
}

void check_memory(const Settings& settings, std::string_view name) {
  if (settings.memory && settings.memory < 1U << 20U)
    throw bad_value(name, size_text(settings.memory.value_or(0)),
                    "Give a size with its unit, such as 20G.");
}

void check_time(const Settings& settings, std::string_view name) {
  if (settings.time == std::chrono::milliseconds(0))
    throw bad_value(name, "0", "Give a time such as 90, 10m or 2h, or none.");
}

/// A script's note may be empty or long, which is no reason to fail its job.
std::string parse_note(std::string_view /*name*/, std::string_view text) {
  std::size_t end = std::min(text.size(), limits::note_bytes);
  while (end > 0 && end < text.size() && (text[end] & 0xc0) == 0x80) --end;  // within a character
  return std::string(text.substr(0, end));
}

/// Takes "none" too, which undoes a default.
template <auto parse>
auto or_none(std::string_view name, std::string_view text)
    -> std::optional<decltype(parse(name, text))> {
  if (trim(text) == "none" || trim(text) == "never") return std::nullopt;
  return parse(name, text);
}

template <auto member>
void check_positive(const Settings& settings, std::string_view name) {
  const int number = std::optional<int>(settings.*member).value_or(1);
  if (number < 1) throw bad_value(name, std::to_string(number), "Give 1 or more.");
}

std::string launcher_list() { return join(launcher_names, ", "); }

void check_launcher(const Settings& settings, std::string_view /*name*/) {
  if (std::ranges::count(launcher_names, settings.launcher) > 0 ||
      std::ranges::count(launcher_aliases, settings.launcher) > 0 || settings.launcher == "auto")
    return;
  throw usage_error(fmt::format("There is no launcher called {}.", excerpt(settings.launcher)),
                    fmt::format("Use one of: {}.", launcher_list()));
}

std::string example_names() {
  return join(examples(), ", ", [](const Example& example) { return example.name; });
}

constexpr auto setting_rows = std::to_array<Setting>({
    {"--gpus", Group::lease, type_of<&Settings::gpus>(), "N", "How many GPUs (default 1)", nullptr,
     check_positive<&Settings::gpus>},
    {"--memory", Group::lease, parsed_by<&Settings::memory, or_none<parse_size>>(ValueKind::amount),
     "SIZE", "Take only this much of each, such as 20G, and let other jobs have the rest", nullptr,
     check_memory},
    {"--wait", Group::lease, parsed_by<&Settings::wait, or_none<parse_time>>(ValueKind::amount),
     "TIME", "Give up after this long, such as 0, 90, 10m or 2h (default: never)"},
    {"--time", Group::time_limit,
     parsed_by<&Settings::time, or_none<parse_time>>(ValueKind::amount), "TIME",
     "End the program after this long, with a warning first", nullptr, check_time},
    {"--note", Group::lease, parsed_by<&Settings::note, parse_note>(ValueKind::text), "TEXT",
     "Tell others why, in gpuseat who"},
    {"--policy", Group::plan, type_of<&Settings::policy>(), "",
     "block (default): neighbouring ranks get neighbouring GPUs; round-robin: rank r gets GPU r "
     "mod V; nearest: each rank keeps its CPUs and takes the GPU nearest to them"},
    {"--expose", Group::plan, type_of<&Settings::expose>(), "",
     "What the program sees: its own GPUs (default), all with its own first, or all unchanged "
     "(default under torchrun and DeepSpeed)"},
    {"--cores", Group::plan, type_of<&Settings::cores>(), "",
     "Only cores near a rank's GPUs, or the whole pool (default auto: near, unless that starves a "
     "rank)"},
    {.flag = "--gpus-per-rank",
     .group = Group::plan,
     .type = type_of<&Settings::gpus_per_rank>(),
     .placeholder = "N",
     .help = "Give each rank this many GPUs",
     .check = check_positive<&Settings::gpus_per_rank>,
     .outermost_only = true},
    {.flag = "--gpu-ranks",
     .group = Group::plan,
     .type = parsed_by<&Settings::gpu_ranks, parse_ranks>(ValueKind::text),
     .placeholder = "LIST",
     .help = "Only these local ranks get GPUs, such as 0-3; the others get spare cores",
     .outermost_only = true},
    {.flag = "--cores-per-rank",
     .group = Group::plan,
     .type = type_of<&Settings::cores_per_rank>(),
     .placeholder = "N",
     .help = "Give each rank this many cores",
     .check = check_positive<&Settings::cores_per_rank>,
     .outermost_only = true},
    {.flag = "--smt",
     .group = Group::plan,
     .type = type_of<&Settings::smt>(),
     .placeholder = "N",
     .help = "Use this many threads of each core",
     .check = check_positive<&Settings::smt>},
    {"--reserve-cpus", Group::plan, type_of<&Settings::reserve_cpus>(), "LIST",
     "Give no rank the cores of these CPUs"},
    {"--omp", Group::plan, type_of<&Settings::omp>(), "",
     "Set up OpenMP for one thread on each of the seat's cores, where the user has not"},
    {.flag = "--cpus",
     .group = Group::plan,
     .type = type_of<&Settings::cpus>(),
     .placeholder = "LIST",
     .help = "The pool of CPUs to divide, such as 0-15,64-79 or 0xffff",
     .outermost_only = true},
    {.flag = "--no-share",
     .group = Group::plan,
     .type = type_of<&Settings::no_share>(),
     .placeholder = "",
     .help = "Fail rather than put two ranks on one GPU",
     .in_cpp = "options.share = false",
     .in_python = "share=False"},
    {"--assume-shareable", Group::plan, type_of<&Settings::assume_shareable>(), "",
     "No GPU here is in exclusive-process mode, so ranks that share one need not ask NVML"},
    {.flag = "--nic",
     .group = Group::plan,
     .type = type_of<&Settings::nic>(),
     .placeholder = "",
     .help = "Also export the nearest NIC for UCX, NCCL or libfabric, where none is set",
     .in_cpp = "options.export_nic"},
    {"--bind", Group::plan, type_of<&Settings::bind>(), "",
     "Bind CPUs (default), also prefer near memory, bind nothing, or allow only near memory"},
    {"--rebind", Group::plan, type_of<&Settings::rebind>(), "",
     "Replace even a binding that the launcher was asked for"},

    {"--launcher", Group::rank, type_of<&Settings::launcher>(), "NAME",
     "Whose variables give the rank (default: the innermost)", launcher_list, check_launcher},
    {.flag = "--local-rank",
     .group = Group::rank,
     .type = type_of<&Settings::local_rank>(),
     .placeholder = "N",
     .help = "This rank's number on its node, from 0",
     .outermost_only = true},
    {.flag = "--local-size",
     .group = Group::rank,
     .type = type_of<&Settings::local_size>(),
     .placeholder = "N",
     .help = "How many ranks the node has",
     .outermost_only = true},

    {"--mps", Group::mps, type_of<&Settings::mps>(), "",
     "Let ranks that share an NVIDIA GPU run side by side, through an MPS service of this launch's "
     "own"},
    {"--allow-no-gpu", Group::run, type_of<&Settings::allow_no_gpu>(), "",
     "Start the program even with no usable GPU"},
    {"--record", Group::record, type_of<&Settings::record>(), "DIR",
     "Leave a record of this rank there, for gpuseat audit; - or /dev/stderr prints it as a line"},
    {"--env", Group::env, type_of<&Settings::env>(), "PATTERN",
     "Also record the variables that match, such as 'NCCL_*', with secrets masked; may be "
     "repeated"},
    {"--serials", Group::library, type_of<&Settings::serials>(), "",
     "Also read the GPUs' serials, which takes the management library"},

    {"--machine", Group::machine, type_of<&Settings::machine>(), "FILE",
     "An hwloc XML file or a snapshot in place of this node, or example:NAME", example_names},
    {"--vendor", Group::look, type_of<&Settings::vendor>(), "",
     "Whose GPUs (default: the vendor with the most usable ones)"},
    {"--ask", Group::look, type_of<&Settings::ask>(), "",
     "Whether to ask the real runtime, in a child process (default auto: where prediction is "
     "uncertain)"},
    {"--deadline", Group::deadline, type_of<&Settings::deadline>(), "SECONDS",
     "How long drivers, their libraries and a record's folder may take, together (default 10)"},
});

}  // namespace

std::string Setting::identifier() const { return join(split(flag.substr(2), '-'), "_"); }

std::string Setting::variable() const {
  std::string name = "GPUSEAT_";
  for (const char letter : flag.substr(2))
    name += letter == '-' ? '_' : static_cast<char>(letter - 'a' + 'A');
  return name;
}

void Setting::apply(Settings& settings, std::string_view name, std::string_view text) const {
  type.take(settings, name, text);
  if (check != nullptr) check(settings, name);
}

void Setting::validate(std::string_view name, std::string_view text) const {
  Settings unused;
  apply(unused, name, text);
}

std::span<const Setting> settings_table() { return setting_rows; }

const Setting* find_setting(std::string_view name) {
  std::string bare = lower(name);
  std::ranges::replace(bare, '_', '-');
  if (bare.starts_with("gpuseat-")) bare.erase(0, bare.find('-') + 1);
  if (!bare.starts_with("--")) bare.insert(0, "--");
  const auto* found = std::ranges::find(setting_rows, bare, &Setting::flag);
  return found != setting_rows.end() ? found : nullptr;
}

}  // namespace gpuseat
