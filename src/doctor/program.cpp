#include "doctor/program.hpp"

#include "doctor/binary.hpp"
#include "doctor/frameworks.hpp"
#include "doctor/interpreter.hpp"
#include "doctor/loaded_program.hpp"
#include "doctor/rules/containers.hpp"
#include "os/command.hpp"
#include "os/process.hpp"

namespace gpuseat {
namespace {

bool is_python(std::string_view path) {
  const std::string_view name = file_name_of(path);
  return (name.starts_with("python") || name.starts_with("pypy")) && !name.ends_with(".py") &&
         !contains(name, ".so");
}

/// Returns the interpreter that the script `path` names in its #! line, or python3 for a .py file
/// without such a line. Returns "" if the file is not a script.
std::string interpreter_of(const std::string& path) {
  const auto line = first_line_of(path);
  if (!line) return {};
  if (!line->starts_with("#!")) return path.ends_with(".py") ? "python3" : "";
  for (const auto word : split(trim(std::string_view(*line).substr(2)), ' ')) {
    if (!word.empty() && !word.starts_with('-') && !word.ends_with("/env"))
      return std::string(word);
  }
  return "sh";
}

void serve_binary(const std::string& path, const Send& send) {
  Binary binary = read_binary(path);
  if (!binary.fault.empty()) {
    return send(Message{"finding"}.set_value(Finding{
        "bad-program"_code, Severity::error, fmt::format("{} {}.", shell_quote(path), binary.fault),
        "Name an executable or a library for this node, or a Python interpreter. If the file "
        "should be one, copy or build it again."}));
  }
  const auto libraries = binary.loads_libraries
                             ? resolve_libraries(binary.build, capture_environment())
                             : std::vector<std::string>();
  send(Message{"build"}.set_value(binary.build));
  for (const std::string& library : libraries) {
    Build build = read_binary(library).build;
    build.driver_library = binary.build.driver_library;
    // A library such as MPI links a GPU runtime only to serve programs that use GPUs. So if the
    // program itself uses a GPU, a library is reported only if it contains GPU code.
    if (build.vendor && (!binary.build.vendor || !build.code.units.empty()))
      send(Message{"build"}.set_value(build));
  }
}

void serve_file(const std::string& path, const Send& send) {
  if (has_windows_interpreter_line(path))
    send(Message{"finding"}.set_value(windows_line_ends(path)));
  const std::string interpreter = is_python(path) ? path : interpreter_of(path);
  if (interpreter.empty()) return serve_binary(path, send);
  if (!is_python(interpreter)) {
    return send(Message{"finding"}.set_value(
        Finding{"not-checked"_code, Severity::warning,
                fmt::format("{} is a script for {}, so gpuseat can't tell what it starts.",
                            shell_quote(path), shell_quote(interpreter)),
                "Set the script's variables, and name the executable or Python that it starts."}));
  }
  const std::string found = find_program(interpreter, capture_environment());
  send(Message{"interpreter"}.set("word", interpreter).set("path", found));
  if (interpreter != path) {
    send(Message{"finding"}.set_value(
        Finding{"not-checked"_code, Severity::note,
                fmt::format("{} is a script, and was not run. The frameworks of its interpreter, "
                            "{}, were checked.",
                            shell_quote(path), shell_quote(interpreter))}));
  }
  serve_interpreter(found.empty() ? interpreter : found, send);
}

Finding unfinished(const std::string& what, const Subprocess& child, const Request& request,
                   const Helpers& helpers) {
  if (child.crash()) {
    return {"not-checked"_code, Severity::warning,
            fmt::format("{} could not be checked: reading it ended with {}.", what, *child.crash()),
            "Check that its files are complete, and that nothing is writing to them."};
  }
  return {"not-checked"_code, Severity::warning,
          fmt::format("{} gave no answer within {}: it hangs, or its file system is slow.", what,
                      helpers.timeout_text()),
          "Run the program by itself. If it is only slow, allow more time: " +
              request.settings.spell("--deadline", "120")};
}

/// Runs `task` in a helper process, and adds the builds and findings that it sends to `program`.
/// Returns the path of the program's Python interpreter, or "" if it has none.
std::string collect(const std::vector<std::string>& task, const Request& request,
                    Program& program) {
  const Helpers helpers = request.helpers.restarted();
  const auto child = helpers.start(task);
  child->wait(helpers.deadline);
  for (const Message& message : child->messages()) {
    if (message.kind == "build") program.builds.push_back(message.value<Build>().value_or(Build()));
    if (message.kind == "finding")
      program.findings.push_back(message.value<Finding>().value_or(Finding()));
  }
  if (!child->finished()) {
    program.findings.insert(program.findings.begin(),
                            unfinished(shell_quote(program.name), *child, request, helpers));
    if (program.named) program.findings.front().severity = Severity::error;
  }
  const Message* interpreter = child->find("interpreter");
  if (interpreter == nullptr) return {};
  const std::string word = interpreter->text("word");
  program.interpreter = word == task.back() ? program.name : word;
  return interpreter->text("path");
}

/// Imports each of the program's frameworks in a separate process. In a shared process, libraries
/// that one framework loaded would hide that another framework can't find them.
void import_frameworks(const std::string& interpreter, const Request& request, Program& program) {
  Helpers helpers = request.helpers;
  // The default timeout is tripled, because a framework's first import from a network file system
  // takes tens of seconds.
  if (request.settings.origin_of("--deadline") == Origin::built_in) helpers.timeout *= 3;
  helpers = helpers.restarted();
  std::vector<std::unique_ptr<Subprocess>> children;
  // The frameworks come before the extensions in `program.builds`.
  for (const Build& build : program.builds) {
    if (build.is_framework())
      children.push_back(helpers.start({"program", "import", interpreter, name_of(build.kind)}));
  }
  for (std::size_t at = 0; at < children.size(); ++at) {
    Build& build = program.builds[at];
    children[at]->wait(helpers.deadline);
    if (const Message* imported = children[at]->find("imported")) {
      receive_import(*imported, build);
    } else {
      program.findings.push_back(
          unfinished("The import of " + build.title(), *children[at], request, helpers));
    }
  }
}

}  // namespace

std::string locate_program(const std::string& name, const Environment& environment) {
  std::string path = find_program(name, environment);
  if (path.empty()) path = find_program("./" + name, environment);
  if (path.empty()) {
    throw usage_error(fmt::format("There is no program called {}.", excerpt(name)),
                      "Give the program's path, or a name that is on PATH.");
  }
  return path;
}

Finding windows_line_ends(const std::string& path) {
  return {"bad-program"_code, Severity::error,
          fmt::format("The #! line of {} ends in a carriage return, as Windows saves it, so the "
                      "script can't be started.",
                      shell_quote(path)),
          "sed -i 's/\\r$//' " + shell_quote(path)};
}

Program read_program(const std::string& name, const Request& request) {
  const std::string path = locate_program(name, request.environment());
  Program program{.name = name, .named = true};
  if (is_container_engine(name)) return program;
  const std::string interpreter = collect({"program", "file", path}, request, program);
  if (!interpreter.empty()) import_frameworks(interpreter, request, program);
  return program;
}

Program read_loaded_program(const std::string& name, const std::set<std::string>& files,
                            const Request& request) {
  Program program{.name = name, .named = true};
  const std::string path = find_program(name, request.environment());
  if (is_python(path)) program.interpreter = name;
  // The program may have ended before any of its files was seen.
  std::vector<std::string> task{"program", "loaded", path};
  std::ranges::copy_if(files, std::back_inserter(task),
                       [own = real_path(path)](const std::string& file) { return file != own; });
  Helpers helpers = request.helpers;
  helpers.timeout /= 2;
  try {
    collect(task, request.with(helpers), program);
  } catch (const Error&) {
    // No helper process could be started, so the program's files stay unread.
  }
  program.findings.clear();
  return program;
}

std::optional<Program> read_active_environment(const Request& request) {
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX"}) {
    Program program{.name = std::string(request.environment().get(variable))};
    if (program.name.empty()) continue;
    collect({"program", "environment", program.name}, request, program);
    return program;
  }
  return std::nullopt;
}

void serve_program(const std::vector<std::string>& task, const Send& send) {
  if (task.at(0) == "file") return serve_file(task.at(1), send);
  if (task.at(0) == "loaded") {
    // Only the dynamic loader can tell which of an executable's libraries are missing.
    if (Binary binary = read_binary(task.at(1)); binary.fault.empty()) {
      if (binary.loads_libraries) resolve_libraries(binary.build, capture_environment());
      if (binary.build.vendor || !binary.build.missing_libraries.empty())
        send(Message{"build"}.set_value(binary.build));
    }
    return serve_loaded_files({task.begin() + 2, task.end()}, send);
  }
  if (task.at(0) == "import") return serve_import(task.at(1), task.at(2), send);
  for (const Build& build : read_frameworks(package_folders(task.at(1))))
    send(Message{"build"}.set_value(build));
}

}  // namespace gpuseat
