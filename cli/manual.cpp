// The documents that are generated: the manual page, shell completion and the list of findings.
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
Defaults for the flags of those names: all that shape a seat, and ask and deadline.
.TP
.B GPUSEAT_CONFIG
The site's file of defaults, in place of /etc/gpuseat.conf. Variables and flags beat it.
.TP
.B GPUSEAT_SEAT, GPUSEAT_DEVICE, GPUSEAT_PCI
Exported by run: the local rank and size, the ordinal to select, and the seat's PCI addresses.
.TP
.B GPUSEAT_SEAT_CPUS, GPUSEAT_SEAT_CORES
Exported by run: the seat's CPUs, and the number of its cores.
.SH SLURM
Where the site has gpuseat's plugin, srun \-\-gpuseat[=FLAGS] seats each task as run does.
srun \-\-gpuseat=off, or GPUSEAT_PLUGIN=off, opts out of a site's default.
.SH EXIT STATUS
0 is fine, a count of 0 too; 1 is a finding of severity error, or a requirement unmet; 2 is bad usage,
bad input, or no answer to give. run, lease and record exit 125 for their own failure, and 126 and 127 as a shell does.
.SH SEE ALSO
lstopo(1), srun(1), and the manual in share/doc/gpuseat.
)";

// compgen's words are gpuseat's own, so they may be split.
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
Having no GPU is a warning for `list` and `count`, and an error where one is needed.
`gpuseat doctor` walks the layers from the bus up, and puts the gravest finding first.
`gpuseat doctor --explain cuda:802` (or `hip:100`, `level_zero:0x78000001`) and `explain_error()` turn a
runtime's own error into one of these codes.

"Said by" is who [prints it under `run`](seats.md#what-run-prints). "Status" is the exit status and the C
status of a command or call that it ends; `run` and `record` exit 125 instead.
)";

}  // namespace

std::string manual_page(const Commands& commands) {
  std::string text = ".TH GPUSEAT 1 \"\" \"gpuseat " GPUSEAT_VERSION
                     "\"\n.nh\n.ad l\n.SH NAME\ngpuseat \\- the right GPU and cores for every "
                     "rank, and the proof\n"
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
  constexpr std::array speakers{"node", "mask", "plan", "rank"};
  constexpr std::array c_statuses{"BAD_ARGUMENT", "BAD_ARGUMENT", "NO_GPU",
                                  "BROKEN",       "FAILED",       "FAILED"};
  std::string text(findings_start);
  for (const CodeGroup& group : catalogue) {
    text +=
        fmt::format("\n## {}\n\n| Code | Cause | Fix | Said by | Status |\n|---|---|---|---|---|\n",
                    group.title);
    for (const Code& code : group.codes) {
      text += fmt::format("| `{}` | {} | {} | {} | {}, {} |\n", code.name, code.cause,
                          code.fix.empty() ? "None is needed." : code.fix,
                          speakers.at(static_cast<std::size_t>(code.scope)),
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
