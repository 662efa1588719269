#include "launcher/programs/recognise.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "launcher/launchers.hpp"
#include "launcher/programs/python.hpp"
#include "launcher/programs/script.hpp"
#include "launcher/programs/table.hpp"

namespace gpuseat {
namespace {

using WordSpan = std::span<const std::string>;

std::string_view folder_of(std::string_view path) {
  return contains(path, "/") ? path.substr(0, path.rfind('/')) : ".";
}

bool is_python(std::string_view name) {
  return is_one_of(name.substr(0, name.find_last_not_of("0123456789.") + 1), {"python", "pypy"});
}

bool is_shell(std::string_view name) { return matches_any(name, "sh bash dash ksh zsh"); }

bool is_launcher_command(std::string_view name) {
  return matches_any(name, "salloc aprun jsrun flux") ||
         std::ranges::any_of(launchers(), [&](const Launcher& launcher) {
           return std::ranges::count(launcher.commands, name) > 0;
         });
}

/// Returns whether a shell command only prints or handles the files and names that follow it.
bool runs_no_argument(WordSpan words) {
  return matches_any(words.front(),
                     "cd echo printf cat cp mv ls ln rm mkdir grep module ml pip which "
                     "test [ [[ for") ||
         (words.size() > 1 && words[1] == "activate");
}

/// Returns whether `bytes` holds one of the space-separated `names`.
bool holds_any(std::string_view bytes, std::string_view names) {
  return std::ranges::any_of(split(names, ' '), [&](auto name) { return contains(bytes, name); });
}

/// Returns how an executable selects its GPU, judging by the functions that it names. One that
/// selects a device and learns its local rank, but never counts the devices, can't take a modulo.
Selection selection_of_executable(std::string_view bytes) {
  if (!holds_any(bytes, "acc_set_device_num omp_set_default_device cudaSetDevice hipSetDevice") ||
      !holds_any(bytes, "MPI_Comm_split_type mpi_comm_split_type _LOCALID LOCAL_RANK LOCALRANK"))
    return Selection::device_zero;
  return holds_any(bytes, "_get_num_devices GetDeviceCount") ? Selection::rank_modulo_count
                                                             : Selection::local_rank;
}

/// Returns whether the word at `at` is the name of a conda environment, which may be a program's.
bool names_environment(WordSpan words, std::size_t at) {
  return at > 1 && is_one_of(words[at - 1], {"-n", "--name"}) &&
         std::ranges::any_of(words.first(at), [](const std::string& word) {
           return word.ends_with("conda") || word.ends_with("mamba");
         });
}

/// Returns the `arguments` of a framework's launcher that are its own flags and their values.
WordSpan launchers_own(WordSpan arguments) {
  std::size_t at = !arguments.empty() && arguments.front() == "launch" ? 1 : 0;
  for (bool is_value = false; at < arguments.size(); ++at) {
    const std::string& word = arguments[at];
    if (!word.starts_with('-') && (!is_value || word.ends_with(".py"))) break;
    is_value = word.starts_with('-') && !contains(word, "=") &&
               !is_one_of(word, {"-m", "--module", "--no_python", "--no_local_rank"});
  }
  return arguments.first(at);
}

// NOLINTBEGIN(misc-no-recursion): scripts start scripts, and `inputs_left_` limits the depth.

/// A Recogniser follows one command line to the programs and scripts that it starts.
class Recogniser {
 public:
  Recogniser(const Environment& environment, const ReadStart& read)
      : environment_(environment), read_(read), tracker_(environment), variables_(environment) {}

  ProgramFacts recognise(WordSpan command) {
    if (command.empty()) return {};
    // The command line itself may set or unset a GPU mask, as "env CUDA_VISIBLE_DEVICES=0 ./app"
    // and "env -u CUDA_VISIBLE_DEVICES ./app" do.
    std::vector<std::string> mask_words{"env"};
    std::ranges::copy_if(command, std::back_inserter(mask_words), [](const std::string& word) {
      return word == "-u" || (contains(word, "_DEVICES") && !contains(word, " "));
    });
    tracker_.read_shell(mask_words);
    follow_command(command, true);
    // A script sets LOCAL_RANK for a framework that selects it, even if that framework is imported
    // only by another file.
    if (tracker_.sets_local_rank() && !tracker_.selects_zero() &&
        facts_.selection == Selection::device_zero)
      add_selection(Selection::local_rank, local_rank_setter_);
    facts_.own_mask = std::max(facts_.own_mask, tracker_.own_mask());
    facts_.wrapper_sets_mask = tracker_.wrapper_sets_mask();
    facts_.literal_masks = tracker_.literal_masks();
    // The ranks of an inner launcher select by that launcher's local rank, among the seat's GPUs.
    if (facts_.starts_ranks) facts_.selection = Selection::device_zero;
    return facts_;
  }

 private:
  void add_selection(Selection selection, std::string_view selector) {
    if (tracker_.sets_local_rank() && local_rank_setter_.empty()) local_rank_setter_ = selector;
    if (selection <= facts_.selection) return;
    facts_.selection = selection;
    facts_.selector = selector;
  }

  void add_program(const KnownProgram& program, const Sighting& seen) {
    if (std::ranges::count(facts_.known, program.name) == 0)
      facts_.known.emplace_back(program.name);
    const bool varies = program.selection_in != nullptr;
    const Selection selection = varies ? program.selection_in(seen) : program.selection;
    if (program.sets_mask && (!varies || selection == Selection::local_rank))
      facts_.own_mask = OwnMask::by_rank;
    if (program.variable.empty()) add_selection(selection, program.name);
  }

  /// Adds the launcher of `program`, whose own flags are `arguments`.
  void add_launcher(const KnownProgram& program, WordSpan arguments) {
    facts_.starts_ranks = true;
    for (std::size_t at = 0; at < arguments.size(); ++at) {
      const std::string& word = arguments[at];
      const std::string flag = word.substr(0, word.find('='));
      const bool keeps_mask =
          word.ends_with("=all") || (at + 1 < arguments.size() && arguments[at + 1] == "all");
      if (!matches_any(flag, program.overriding_flags) || keeps_mask) continue;
      facts_.overriding_flag = flag;
      facts_.overriding_program = program.name;
    }
  }

  /// Looks up a command or a Python module in the table. Returns whether it is there.
  bool look_up(std::string_view name, WordSpan arguments) {
    bool found = is_launcher_command(name);
    if (found) facts_.starts_ranks = true;
    for (const KnownProgram& program : known_programs()) {
      const bool launches = matches_any(name, program.launchers);
      const bool runs = matches_any(name, program.commands);
      if (launches) add_launcher(program, launchers_own(arguments));
      if (runs) add_program(program, {arguments});
      found = found || launches || runs;
    }
    return found;
  }

  /// Examines each word that may name a program, since any word may be a wrapper for those after
  /// it. With `searches_path` false, a word without a slash is not looked for as a file.
  void follow_command(WordSpan words, bool searches_path) {
    for (std::size_t at = 0; at < words.size(); ++at) {
      const std::string& word = words[at];
      const std::string_view name = file_name_of(word);
      const WordSpan rest = words.subspan(at + 1);
      if (word.starts_with('-') || contains(word, "=") || parse_number(word) ||
          names_environment(words, at))
        continue;
      if (is_one_of(name, {"sbatch", "qsub", "bsub"})) {
        facts_.submits_jobs = true;
        return;
      }
      if (is_python(name)) return follow_python(rest);
      if (is_shell(name) || (at == 0 && is_one_of(word, {"source", "."}))) {
        at += follow_shell(rest);
      } else if (!look_up(name, rest) && (searches_path || name != word || contains(name, "."))) {
        const FileRole role = name.ends_with(".py") ? FileRole::script : FileRole::command;
        // The words after a Python script are its arguments, and name no other program.
        if (follow_file(word, role)) return;
      }
    }
  }

  /// Follows the arguments of a shell, and returns how many of them the shell itself uses.
  std::size_t follow_shell(WordSpan arguments) {
    bool inline_code = false;
    for (std::size_t at = 0; at < arguments.size(); ++at) {
      const std::string& word = arguments[at];
      if (word.starts_with('-')) {
        if (!word.starts_with("--") && contains(word, "c")) inline_code = true;
        if (!word.starts_with("--") && word.ends_with('o')) ++at;
        continue;
      }
      read_shell(inline_code ? word : read_file(word, FileRole::script),
                 inline_code ? "The shell command" : file_name_of(word));
      return at + 1;
    }
    // A shell without a script is interactive, and its user may start any launcher.
    facts_.starts_ranks = true;
    return arguments.size();
  }

  void follow_python(WordSpan arguments) {
    for (std::size_t at = 0; at < arguments.size(); ++at) {
      const std::string& word = arguments[at];
      if (!word.starts_with('-'))
        return read_python(read_file(word, FileRole::script), file_name_of(word), folder_of(word));
      // Python's flags may be joined, as in "-um", and some take a value in the same or next word.
      const std::size_t letter =
          word.starts_with("--") ? std::string::npos : word.find_first_of("cmWX");
      if (letter == std::string::npos) continue;
      std::string value = word.substr(letter + 1);
      if (value.empty() && at + 1 < arguments.size()) value = arguments[++at];
      if (word[letter] == 'c') return read_python(value, "The Python command", ".");
      if (word[letter] == 'm') return follow_module(value, arguments.subspan(at + 1));
    }
  }

  void follow_module(const std::string& module, WordSpan arguments) {
    const std::string_view package = package_of(module);
    bool known = look_up(module, arguments);
    for (const KnownProgram& program : known_programs()) {
      if (!matches_any(package, program.modules)) continue;
      add_program(program, {arguments});
      known = true;
    }
    // A launcher, a profiler or a debugger runs the script or module that its arguments name.
    if (known || is_one_of(package, {"mpi4py", "cProfile", "pdb", "coverage"})) {
      const auto flag = std::ranges::find(arguments, "-m");
      if (flag == arguments.end()) return follow_command(arguments, false);
      if (inputs_left_-- > 0) follow_python({flag, arguments.end()});
      return;
    }
    const std::string folders = fmt::format(".:{}", environment_.get("PYTHONPATH"));
    for (const auto folder : split(folders, ':')) {
      for (const char* ending : {".py", "/__main__.py"}) {
        const std::string script =
            read_file(module_path(folder, module) + ending, FileRole::script);
        if (!script.empty()) return read_python(script, module, folder);
      }
    }
  }

  /// Reads a file that a command line runs, and returns whether it is a Python script.
  bool follow_file(const std::string& path, FileRole role) {
    const std::string bytes = read_file(path, role);
    const std::string_view name = file_name_of(path);
    if (bytes.starts_with("\177ELF")) {
      for (const KnownProgram& program : known_programs()) {
        if (holds_any(bytes, program.symbols)) add_program(program, {});
      }
      add_selection(selection_of_executable(bytes), name);
      return false;
    }
    const std::string_view text = without_bom(bytes);
    const std::string_view interpreter =
        text.starts_with("#!") ? text.substr(0, text.find('\n')) : "";
    const bool python = name.ends_with(".py") || contains(interpreter, "python");
    if (python) {
      read_python(bytes, name, folder_of(path));
    } else if (interpreter.empty() || contains(interpreter, "sh")) {
      read_shell(bytes, name);
    }
    return python;
  }

  /// Returns `path` as seen from the folder that the shell commands so far have changed to.
  [[nodiscard]] std::string resolve(const std::string& path) const {
    return folder_.empty() || path.starts_with('/') ? path : folder_ + "/" + path;
  }

  std::string read_file(const std::string& path, FileRole role) {
    if (files_left_-- <= 0) return "";
    const bool on_path = role == FileRole::command && !contains(path, "/");
    return read_(on_path ? path : resolve(path), role);
  }

  /// Returns the part of a script that is examined, with Unix line ends. Returns an empty string
  /// for a binary file, and once too many scripts have been read.
  std::string script_text(std::string_view bytes) {
    bytes = without_bom(bytes).substr(0, bytes_left_);
    const bool binary = bytes.substr(0, bytes.find('\n')).find('\0') != std::string_view::npos;
    if (bytes.empty() || binary || inputs_left_-- <= 0) return "";
    // Binary data may follow a script, as in a self-extracting archive.
    bytes = bytes.substr(0, bytes.find('\0'));
    bytes_left_ -= bytes.size();
    return with_unix_line_ends(bytes);
  }

  void read_shell(std::string_view bytes, std::string_view name) {
    for (auto& words : shell_commands(script_text(bytes))) {
      if (commands_left_-- <= 0) return;
      if (words.empty()) continue;
      if (!runs_no_argument(words)) add_selection(tracker_.read_shell(words), name);
      for (std::string& word : words) {
        word = expand_variables(word, variables_);
        const std::size_t sign = word.find('=');
        if (sign != std::string::npos && is_identifier(word.substr(0, sign)))
          variables_.set(word.substr(0, sign), word.substr(sign + 1));
      }
      if (words.size() == 2 && words[0] == "cd" &&
          words[1].find_first_of("$~`") == std::string::npos)
        folder_ = words[1] == "-" ? "" : resolve(words[1]);
      if (!runs_no_argument(words)) follow_command(words, false);
    }
  }

  /// Returns the texts of the modules in `folder` that `statements` import. Projects often keep the
  /// code that selects a GPU in such a module, or in a package beside the script's folder. The
  /// imports of those modules are not followed.
  std::vector<std::string> read_local_modules(const std::vector<Statement>& statements,
                                              std::string_view folder) {
    std::vector<std::string> texts;
    std::set<std::string> tried;
    for (const std::string& module : imports_of(statements)) {
      const auto is_known = [&](const KnownProgram& program) {
        return matches_any(package_of(module), program.modules);
      };
      if (!tried.insert(module).second || std::ranges::any_of(known_programs(), is_known)) continue;
      const std::string beside = module_path(folder, module);
      std::vector paths{beside + ".py", beside + "/__init__.py"};
      if (contains(module, "."))
        paths.push_back(module_path(fmt::format("{}/..", folder), module) + ".py");
      for (const std::string& path : paths) {
        std::string text = script_text(read_file(path, FileRole::script));
        if (text.empty()) continue;
        texts.push_back(std::move(text));
        break;
      }
    }
    return texts;
  }

  void read_python(std::string_view bytes, std::string_view name, std::string_view folder) {
    const std::string text = script_text(bytes);
    const auto entry = python_statements(text);
    const auto module_texts = read_local_modules(entry, folder);
    std::vector<Statement> modules;
    for (const std::string& module : module_texts)
      std::ranges::move(python_statements(module), std::back_inserter(modules));
    const auto statements = join_modules(modules, entry);

    const Selection own = tracker_.read_python(statements);
    std::set<std::string> packages;
    for (const std::string& module : imports_of(statements)) packages.emplace(package_of(module));
    Sighting seen{.has_local_rank = environment_.has("LOCAL_RANK") || tracker_.sets_local_rank()};
    add_selection(Selection::device_zero, name);
    for (const KnownProgram& program : known_programs()) {
      if (std::ranges::none_of(
              packages, [&](const auto& each) { return matches_any(each, program.modules); }))
        continue;
      if (program.selection_in != nullptr && seen.words.empty()) seen.words = words_of(statements);
      add_program(program, seen);
    }
    add_selection(own, name);
  }

  const Environment& environment_;
  const ReadStart& read_;
  RankTracker tracker_;
  /// `variables_` holds the environment, with the assignments of the shell commands so far.
  Environment variables_;
  ProgramFacts facts_;
  /// `local_rank_setter_` names the first script that set LOCAL_RANK.
  std::string local_rank_setter_;
  /// `folder_` is the working folder that `cd` commands have set. It is empty before the first.
  std::string folder_;
  std::size_t bytes_left_ = limits::script_bytes;
  int commands_left_ = limits::shell_commands;
  int files_left_ = limits::program_files;
  /// `inputs_left_` is the number of further scripts and nested commands that may be examined.
  int inputs_left_ = limits::program_scripts;
};

// NOLINTEND(misc-no-recursion)

}  // namespace

ProgramFacts recognise_program(std::span<const std::string> command, const Environment& environment,
                               const ReadStart& read) {
  return Recogniser(environment, read).recognise(command);
}

}  // namespace gpuseat
