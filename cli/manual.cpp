// This file generates the manual page, the shell completion script and docs/findings.md.
#include "base/text.hpp"
#include "cli/help.hpp"
#include "cli/parse.hpp"

namespace gpuseat::cli {
namespace {

std::string roff(std::string_view text) {
  return "\\&" + join(split(join(split(text, '-'), "\\-"), '\''), "\\(aq");
}

constexpr std::string_view manual_end = R"(.SH ENVIRONMENT
.TP
.B GPUSEAT_POLICY, GPUSEAT_GPUS_PER_RANK, ...
Each sets the default of the flag with the same name. Every flag that affects a rank's GPUs or CPUs
has such a variable, as do \-\-ask and \-\-deadline.
.TP
.B GPUSEAT_CONFIG
Names the file of default settings to read instead of /etc/gpuseat.conf. Variables and flags
override the file.
.TP
.B GPUSEAT_SEAT, GPUSEAT_DEVICE, GPUSEAT_PCI
gpuseat run sets these to the local rank and size, the device number that the program should select,
and the PCI addresses of the rank's GPUs.
.TP
.B GPUSEAT_SEAT_CPUS, GPUSEAT_SEAT_CORES
gpuseat run sets these to the rank's list of CPUs and its number of cores.
.TP
.B GPUSEAT_RANKS_ON_GPU
gpuseat run sets this to the number of the node's ranks that have this rank's GPU, if that is known.
.SH SLURM
If gpuseat's Slurm plugin is installed, srun \-\-gpuseat[=FLAGS] binds each task as gpuseat run
does. srun \-\-gpuseat=off, or GPUSEAT_PLUGIN=off, turns the plugin off where it is on by default.
.SH FLUX
If gpuseat's Flux plugin is loaded, flux run \-o gpuseat[=FLAGS] does the same, and \-o gpuseat=off
turns that plugin off.
.SH EXIT STATUS
0 means success, even for a count of 0 GPUs. 1 means that an error was found or a requirement is not
met. 2 means bad usage, bad input, or that gpuseat could not determine the answer. run, lease,
observe and record exit with their program's status, or with 125 if they fail themselves, 126 if the
program can't be executed, and 127 if it is not found.
.SH SEE ALSO
lstopo(1), srun(1), and the manual in share/doc/gpuseat.
)";

// `completion_frame` is the bash completion script, with {} in place of the case branches. It
// leaves compgen's output unquoted, which is safe because only gpuseat's own words appear in it.
constexpr std::string_view completion_frame =
    R"sh(# Completion for gpuseat, in bash, or in zsh after bashcompinit.
_gpuseat() {{
  local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD-1]}} words=
  case "${{COMP_WORDS[*]:1:COMP_CWORD-1}} " in
{}  esac
  [[ $word == -* || $words != -* ]] && COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _gpuseat gpuseat
)sh";

constexpr std::string_view findings_start = R"(# Findings

<!-- Generated from src/model/catalogue.hpp by: gpuseat --findings > docs/findings.md -->

A finding has a stable code, a severity (note, warning or error), a message, and usually a fix.
Having no GPU is a warning for `list` and `count`, and an error for a command that needs a GPU.
`gpuseat doctor` checks each layer from the PCI bus up, and prints the most severe finding first.
`gpuseat doctor --explain cuda:802` (or `hip:100`, `level_zero:0x78000001`) and `explain_error()`
turn a runtime's own error into one of these codes.

"Printed by" shows which ranks [print the finding under `run`](seats.md#what-run-prints). "Status" is
the exit status and the C status of a command or call that fails with the finding. The commands that
start a program have [other exit statuses](reference.md#exit-status).
)";

}  // namespace

std::string manual_page(const Commands& commands) {
  std::string text = ".TH GPUSEAT 1 \"\" \"gpuseat " GPUSEAT_VERSION
                     "\"\n.nh\n.ad l\n.SH NAME\ngpuseat \\- assign and verify the GPUs and cores "
                     "of a job's ranks\n"
                     ".SH SYNOPSIS\n.B gpuseat\n.I COMMAND\n.RI [ FLAGS ]\n"
                     ".SH DESCRIPTION\ngpuseat tells a process which GPUs it has, gives each rank "
                     "of a job a GPU and the cores near it, and audits the result.\n"
                     ".SH COMMANDS\n";
  for (const auto& command : commands) {
    const Usage usage = command->usage();
    text += fmt::format(".SS gpuseat {} {}\n{}.\n", usage.name, roff(usage.operands),
                        roff(usage.summary));
    for (const Flag& flag : flags_of(*command)) {
      text +=
          fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", roff(join(split(flag.names, ','), ", ")),
                      roff(flag.value), roff(flag.help));
    }
    text +=
        ".PP\nExamples:\n.PP\n.EX\n" + join(split(usage.examples, '\n'), "\n", roff) + "\n.EE\n";
  }
  return text + std::string(manual_end);
}

std::string findings_page() {
  constexpr std::array scopes{"node", "mask", "plan", "rank"};
  constexpr std::array c_statuses{"BAD_ARGUMENT", "BAD_ARGUMENT", "NO_GPU",
                                  "BROKEN",       "FAILED",       "FAILED"};
  std::string text(findings_start);
  for (const CodeGroup& group : catalogue) {
    text += fmt::format(
        "\n## {}\n\n| Code | Cause | Fix | Printed by | Status |\n|---|---|---|---|---|\n",
        group.title);
    for (const Code& code : group.codes) {
      text += fmt::format("| `{}` | {} | {} | {} | {}, {} |\n", code.name, code.cause,
                          code.fix.empty() ? "None is needed." : code.fix,
                          scopes.at(static_cast<std::size_t>(code.scope)),
                          exit_status_of({std::string(code.name), Severity::error, ""}),
                          c_statuses.at(static_cast<std::size_t>(code.failure)));
    }
  }
  return text;
}

std::string completion_script(const Commands& commands) {
  std::string cases;
  std::map<std::string, std::string> next_words;
  for (const auto& command : commands) {
    const std::string name = command->usage().name;
    const auto parts = split(name, ' ');
    if (!contains(next_words[""], std::string(parts[0]) + " "))
      next_words[""] += std::string(parts[0]) + " ";
    if (parts.size() > 1) next_words[std::string(parts[0])] += std::string(parts[1]) + " ";
    const Flags flags = flags_of(*command);
    cases += fmt::format("    '{} '*) case $before in\n", name);
    for (const Flag& flag : flags) {
      if (contains(flag.value, "|"))
        cases +=
            fmt::format("      {}) words='{}' ;;\n", flag.names, join(split(flag.value, '|'), " "));
    }
    cases += fmt::format(
        "      *) words='{}' ;;\n    esac ;;\n",
        join(flags, " ", [](const Flag& flag) { return join(split(flag.names, ','), " "); }));
  }
  for (const auto& [before, words] : next_words)
    cases += fmt::format("    '{} ') words='{}' ;;\n", before, trim(words));
  return fmt::format(completion_frame, cases);
}

}  // namespace gpuseat::cli
