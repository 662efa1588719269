#include "settings/table.hpp"

#include <algorithm>

#include "base/cpu_text.hpp"
#include "base/limits.hpp"
#include "base/pci.hpp"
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
  throw bad_value(name, text, "Give local ranks and ascending ranges, with commas: 0-3,8.");
}

CpuSet parse_cpus(std::string_view name, std::string_view text) {
  const auto cpus = parse_cpu_list_or_masks(text);
  if (cpus && !cpus->empty()) return *cpus;
  throw bad_value(
      name, text,
      fmt::format("Give numbers below {} and ascending ranges, with commas: 0-15,64-79. "
                  "Or give one hex mask: 0xffff.",
                  limits::cpus));
}

/// Rejects an empty value, which usually comes from an unset shell variable, as in --record "$DIR".
std::string parse_text(std::string_view name, std::string_view text) {
  if (text.empty()) throw bad_value(name, text, "Give a value, or leave the setting out.");
  return std::string(text);
}

/// Returns the ValueType of a member of Settings, whose C++ type selects the parser.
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
  type.parse = [](Settings& settings, std::string_view name, std::string_view text) {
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
      target = parse_text(name, text);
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

/// Returns the ValueType of a member of Settings that has its own parser, `parse`.
template <auto member, auto parse>
constexpr ValueType parsed_by(ValueKind kind) {
  return {kind, [] { return std::string(); },
          [](Settings& settings, std::string_view name, std::string_view text) {
            settings.*member = parse(name, text);
          }};
}

/// Accepts any text for --note, and truncates it if it is too long. A script may generate an empty
/// or long note, and that should not fail its job.
std::string parse_note(std::string_view /*name*/, std::string_view text) {
  std::size_t end = std::min(text.size(), limits::note_bytes);
  // Move the cut back to the start of a UTF-8 character.
  while (end > 0 && end < text.size() && (text[end] & 0xc0) == 0x80) --end;
  return std::string(text.substr(0, end));
}

/// Calls `parse`, but returns nullopt for "none" or "never", with which a user cancels a default.
template <auto parse>
auto or_none(std::string_view name, std::string_view text)
    -> std::optional<decltype(parse(name, text))> {
  if (trim(text) == "none" || trim(text) == "never") return std::nullopt;
  return parse(name, text);
}

/// Returns the text for --model, or an empty string for "none", with which a user cancels a
/// default.
std::string parse_model(std::string_view name, std::string_view text) {
  return or_none<parse_text>(name, trim(text)).value_or("");
}

std::optional<std::uint64_t> parse_memory(std::string_view name, std::string_view text) {
  const auto bytes = or_none<parse_size>(name, text);
  if (bytes && *bytes < 1U << 20U)
    throw bad_value(name, size_text(*bytes), "Give a size with its unit, such as 20G.");
  return bytes;
}

std::optional<std::chrono::milliseconds> parse_time_limit(std::string_view name,
                                                          std::string_view text) {
  const auto time = or_none<parse_time>(name, text);
  if (time != std::chrono::milliseconds(0)) return time;
  throw bad_value(name, "0", "Give a time such as 90, 10m or 2h, or none.");
}

int parse_positive(std::string_view name, std::string_view text) {
  const int number = parse_whole_number(name, text);
  if (number < 1) throw bad_value(name, std::to_string(number), "Give 1 or more.");
  return number;
}

template <auto member>
constexpr ValueType positive = parsed_by<member, parse_positive>(ValueKind::whole_number);

std::string launcher_list() { return join(launcher_names, ", "); }

std::string parse_launcher(std::string_view name, std::string_view text) {
  std::string launcher = parse_text(name, text);
  if (std::ranges::count(launcher_names, launcher) > 0 ||
      std::ranges::count(launcher_aliases, launcher) > 0 || launcher == "auto")
    return launcher;
  throw usage_error(fmt::format("There is no launcher called {}.", excerpt(launcher)),
                    fmt::format("Use one of: {}.", launcher_list()));
}

std::string parse_gpu_name(std::string_view name, std::string_view text) {
  const std::string_view gpu = trim(text);
  // AMD's UUIDs, which are the shortest, have 16 hexadecimal digits.
  const std::string uuid = bare_uuid(gpu);
  const bool is_uuid =
      uuid.size() >= 16 && uuid.find_first_not_of("0123456789abcdef") == std::string::npos;
  const bool is_id = named<Vendor>(gpu.substr(0, gpu.find(':'))) && contains(gpu, ":");
  if (is_uuid || is_id || parse_pci_address(gpu) || parse_number(gpu) >= 0) return std::string(gpu);
  throw bad_value(name, text,
                  "Name one GPU by its ordinal, such as 6, by its whole UUID, or by its PCI "
                  "address, such as 0000:c1:00.0.");
}

std::string example_names() {
  return join(examples(), ", ", [](const Example& example) { return example.name; });
}

/// A row of the table passes this constant to set Setting::outermost_only.
constexpr bool outermost_only = true;

constexpr auto setting_rows = std::to_array<Setting>({
    {"--gpus", Group::lease, positive<&Settings::gpus>, "N", "Reserve this many GPUs (default 1)"},
    {"--memory", Group::lease, parsed_by<&Settings::memory, parse_memory>(ValueKind::amount),
     "SIZE", "Reserve only this much memory on each GPU, such as 20G, and share the rest"},
    {"--model", Group::lease, parsed_by<&Settings::model, parse_model>(ValueKind::text), "TEXT",
     "Take only GPUs whose name holds this text, such as h100, in any letter case"},
    {"--min-memory", Group::lease,
     parsed_by<&Settings::min_memory, parse_memory>(ValueKind::amount), "SIZE",
     "Take only GPUs with at least this much memory in all, such as 80G"},
    {"--wait", Group::lease, parsed_by<&Settings::wait, or_none<parse_time>>(ValueKind::amount),
     "TIME", "Stop waiting for GPUs after this long, such as 0, 90, 10m or 2h (default: never)"},
    {"--time", Group::lease, parsed_by<&Settings::time, parse_time_limit>(ValueKind::amount),
     "TIME", "End the program after this long, with a warning first"},
    {"--note", Group::lease, parsed_by<&Settings::note, parse_note>(ValueKind::text), "TEXT",
     "Show this text to other users in the output of gpuseat who"},
    {"--policy", Group::plan, type_of<&Settings::policy>(), "",
     "block (default): neighbouring ranks get neighbouring GPUs; round-robin: rank r gets GPU r "
     "modulo the number of GPUs; nearest: each rank keeps its CPUs and takes the GPU nearest to "
     "them"},
    {"--expose", Group::plan, type_of<&Settings::expose>(), "",
     "own (default): the program sees only its own GPUs; first: all GPUs, with its own first; all: "
     "all GPUs in their usual order (default under torchrun and DeepSpeed); auto: all if the "
     "program is seen to select its GPU by local rank, and otherwise own"},
    {"--cores", Group::plan, type_of<&Settings::cores>(), "",
     "Give a rank only cores near its GPUs, or divide all the cores (default auto: near, unless a "
     "rank would get less than half of an even share)"},
    {"--gpus-per-rank", Group::plan, positive<&Settings::gpus_per_rank>, "N",
     "Give each rank this many GPUs", nullptr, outermost_only},
    {"--gpu-ranks", Group::plan, parsed_by<&Settings::gpu_ranks, parse_ranks>(ValueKind::text),
     "LIST", "Give GPUs only to these local ranks, such as 0-3; the others get only cores", nullptr,
     outermost_only},
    {"--cores-per-rank", Group::plan, positive<&Settings::cores_per_rank>, "N",
     "Give each rank this many cores", nullptr, outermost_only},
    {"--smt", Group::plan, positive<&Settings::smt>, "N", "Use this many threads of each core"},
    {"--reserve-cpus", Group::plan, type_of<&Settings::reserve_cpus>(), "LIST",
     "Keep all ranks off the cores that contain these CPUs"},
    {"--omp", Group::plan, type_of<&Settings::omp>(), "",
     "Set the OpenMP variables for one thread on each of the rank's cores, unless already set"},
    {"--cpus", Group::plan, type_of<&Settings::cpus>(), "LIST",
     "Divide these CPUs among the ranks, such as 0-15,64-79 or 0xffff", nullptr, outermost_only},
    {.flag = "--no-share",
     .group = Group::plan,
     .type = type_of<&Settings::no_share>(),
     .placeholder = "",
     .help = "Fail rather than put two ranks on one GPU",
     .in_cpp = "options.share = false",
     .in_python = "share=False"},
    {"--assume-shareable", Group::plan, type_of<&Settings::assume_shareable>(), "",
     "Assume that no GPU is in exclusive-process mode, so that ranks that share one skip NVML"},
    {.flag = "--nic",
     .group = Group::plan,
     .type = type_of<&Settings::nic>(),
     .placeholder = "",
     .help = "Also select the nearest NIC for UCX, NCCL or libfabric, unless one is already set",
     .in_cpp = "options.export_nic"},
    {"--bind", Group::plan, type_of<&Settings::bind>(), "",
     "cpu (default): bind the rank to its CPUs; cpu+mem: also prefer their NUMA nodes' memory; "
     "cpu+strict-mem: allow no other memory; none: bind nothing"},
    {"--rebind", Group::plan, type_of<&Settings::rebind>(), "",
     "Replace the CPU binding even if the user requested it from the launcher"},

    {"--launcher", Group::rank, parsed_by<&Settings::launcher, parse_launcher>(ValueKind::text),
     "NAME", "Read the rank from this launcher's variables (default: the innermost)",
     launcher_list},
    {"--local-rank", Group::rank, type_of<&Settings::local_rank>(), "N",
     "Set this rank's number on its node, counting from 0", nullptr, outermost_only},
    {"--local-size", Group::rank, type_of<&Settings::local_size>(), "N",
     "Set the number of ranks on this node", nullptr, outermost_only},
    {"--on-gpu", Group::rank, parsed_by<&Settings::on_gpu, parse_gpu_name>(ValueKind::text), "GPU",
     "Take this GPU, named by ordinal, UUID or PCI address, and its share of the near cores",
     nullptr, outermost_only},

    {"--mps", Group::mps, type_of<&Settings::mps>(), "",
     "Start a private MPS service, so that ranks that share an NVIDIA GPU run concurrently"},
    {"--allow-no-gpu", Group::run, type_of<&Settings::allow_no_gpu>(), "",
     "Start the program even if no GPU is usable"},
    {"--observe", Group::observe, type_of<&Settings::observe>(), "",
     "Watch the program, and report if it fails, uses no GPU, leaves one unused or uses another"},
    {"--record", Group::record, type_of<&Settings::record>(), "DIR",
     "Save this rank's GPUs and CPUs in DIR for gpuseat audit; - or /dev/stderr prints one line"},
    {"--env", Group::env, type_of<&Settings::env>(), "PATTERN",
     "Also record the variables that match, such as 'NCCL_*', with secrets masked (repeatable)"},
    {"--serials", Group::library, type_of<&Settings::serials>(), "",
     "Also read the GPUs' serial numbers, which loads the vendor's management library"},

    {"--machine", Group::machine, type_of<&Settings::machine>(), "FILE",
     "Use an hwloc XML file, a snapshot or example:NAME in place of this node. The examples are",
     example_names},
    {"--vendor", Group::detection, type_of<&Settings::vendor>(), "",
     "Use this vendor's GPUs (default: the vendor with the most usable GPUs)"},
    {"--ask", Group::detection, type_of<&Settings::ask>(), "",
     "Query the GPU runtime for its devices, in a child process (default auto: only if gpuseat "
     "can't predict them reliably)"},
    {"--deadline", Group::deadline, type_of<&Settings::deadline>(), "SECONDS",
     "Limit the total wait for drivers, their libraries and the --record folder (default 10)"},
});

}  // namespace

std::string Setting::identifier() const { return join(split(flag.substr(2), '-'), "_"); }

std::string Setting::variable() const {
  std::string name = "GPUSEAT_";
  for (const char letter : flag.substr(2))
    name += letter == '-' ? '_' : static_cast<char>(letter - 'a' + 'A');
  return name;
}

void Setting::validate(std::string_view name, std::string_view text) const {
  Settings unused;
  type.parse(unused, name, text);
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
