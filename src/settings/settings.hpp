// What the user and the site chose. It is resolved once: the caller's choice beats a GPUSEAT_*
// variable, which beats the site's file, which beats the built-in default.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include <gpuseat/options.hpp>

#include "model/scan.hpp"

namespace gpuseat {

/// "--ask always", "options.ask = Ask::always" or "ask=\"always\"". With no value, just the name.
std::string spell(Language language, std::string_view flag, std::string_view value = {});

enum class Origin { built_in, site, variable, caller };

/// One value for a setting, as text.
struct Choice {
  std::string flag;  ///< settings are named by their flags
  std::string value;
  Origin origin = Origin::caller;
  std::string place{};  ///< the variable, or the site's file and line
};
using Choices = std::vector<Choice>;

/// The built-in defaults. table.cpp has a row for each setting.
struct Settings {
  std::string machine;
  std::optional<Vendor> vendor;
  Ask ask = Ask::automatic;
  std::chrono::milliseconds deadline{10'000};

  Policy policy = Policy::block;
  std::optional<Expose> expose;  ///< the default depends on the launcher
  Cores cores = Cores::automatic;
  std::optional<int> gpus_per_rank;
  std::optional<CpuSet> gpu_ranks;
  std::optional<CpuSet> cpus;
  std::optional<CpuSet> reserve_cpus;
  std::optional<int> cores_per_rank;
  std::optional<int> smt;
  bool omp = false;
  bool no_share = false;
  bool assume_shareable = false;
  bool nic = false;
  Bind bind = Bind::cpu;
  bool rebind = false;

  std::string launcher;
  std::optional<int> local_rank;
  std::optional<int> local_size;

  bool mps = false;
  bool allow_no_gpu = false;
  std::string record;
  std::vector<std::string> env;
  bool serials = false;

  int gpus = 1;
  std::optional<std::uint64_t> memory;
  std::optional<std::chrono::milliseconds> wait;
  std::optional<std::chrono::milliseconds> time;
  std::string note;

  Language language = Language::command;
  Choices chosen;     ///< all that are not built in
  Findings findings;  ///< the faults of the site's file

  [[nodiscard]] Origin origin_of(std::string_view flag) const;
  /// Returns whether a seat needs its GPUs' serial numbers, which a record always includes.
  [[nodiscard]] bool needs_serials() const { return serials || !record.empty(); }
  [[nodiscard]] bool given(std::string_view flag) const {
    return origin_of(flag) == Origin::caller;
  }
  [[nodiscard]] std::string spell(std::string_view flag, std::string_view value = {}) const {
    return gpuseat::spell(language, flag, value);
  }
  /// Names a setting as it was chosen, so that the user knows where to change it.
  [[nodiscard]] std::string name_as_set(std::string_view flag) const;
};

/// Each command and call takes some groups of settings, and ignores the others.
enum class Group {
  deadline,
  machine,
  /// With it, the site's machine file counts too. Without, only a user can turn a command from this
  /// node.
  sites_machine,
  look,
  plan,
  rank,
  run,
  mps,
  record,
  env,
  library,
  lease,
  time_limit
};
using Groups = std::vector<Group>;

/// A CommandDefault replaces the built-in default of a setting for one command or library call.
struct CommandDefault {
  std::string_view flag;
  std::string_view value;
  /// The default also replaces a value that comes from this origin or from a weaker one.
  Origin replaces = Origin::built_in;
};

/// CommandSettings describes how one command or library call resolves its settings.
struct CommandSettings {
  Groups groups;
  std::vector<CommandDefault> defaults{};
  /// The command ignores these flags of its groups, wherever they are set.
  std::vector<std::string_view> ignored{};
};

struct SiteFile {
  Choices choices;  ///< for the host, in the file's order
  /// One for each bad line, also in other hosts' sections, so that one node can check the file.
  Findings findings;
};

/// Combines the caller's choices, the variables, the site's file and the command's defaults.
/// Throws if a value is invalid.
Settings resolve_settings(const Choices& given, const Environment& environment,
                          const SiteFile& site, const CommandSettings& command, Language language);

/// The settings that are not built in, but for a machine that the caller named: that is the
/// subject, and no setting of it.
Choices choices_to_report(const Settings& settings);
/// "flag", "GPUSEAT_POLICY" or "/etc/gpuseat.conf:3".
std::string source_of(const Choice& choice);
/// "policy=block (GPUSEAT_POLICY), nic=yes (flag)".
std::string choices_text(const Choices& choices);

}  // namespace gpuseat
