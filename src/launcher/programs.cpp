#include "launcher/programs.hpp"

#include <algorithm>

#include "base/cpu_text.hpp"
#include "launcher/rank.hpp"

namespace gpuseat {
namespace {

/// An AppContext is one colon-separated part of a command such as "mpiexec -n 4 gpuseat run a : -n
/// 4 b".
struct AppContext {
  std::optional<int> ranks;
  /// `wrapped` is true if this part of the command starts its program through gpuseat.
  bool wrapped = false;
};

bool is_gpuseat(std::string_view word) { return word == "gpuseat" || word.ends_with("/gpuseat"); }

std::vector<AppContext> contexts_of(const std::vector<std::string>& line) {
  std::vector<AppContext> contexts(1);
  for (std::size_t at = 1; at < line.size(); ++at) {
    const std::string& word = line[at];
    AppContext& context = contexts.back();
    if (!context.ranks && is_one_of(line[at - 1], {"-n", "-np", "--n", "--np"}))
      context.ranks = parse_number(word);
    if (is_gpuseat(word)) context.wrapped = true;
    if (word == ":") contexts.emplace_back();
  }
  return contexts;
}

/// Works like wrapped_ranks_in_mpmd(), from the file of srun's --multi-prog. Each line of that file
/// has a list of ranks, or "*" for all remaining ranks, followed by their command.
std::optional<CpuSet> wrapped_ranks_in_file(const Launch& launch) {
  std::string text = launch.process.programs_file;
  std::ranges::replace(text, '\t', ' ');
  const int size = launch.rank.size.value_or(0);
  const CpuSet everyone = parse_cpu_list(fmt::format("0-{}", size - 1)).value_or(CpuSet{});
  CpuSet remaining = everyone;
  CpuSet wrapped;
  for (const auto line : split(text, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.empty()) continue;
    const CpuSet ranks =
        words[0] == "*" ? remaining : remaining & parse_cpu_list(words[0]).value_or(CpuSet{});
    if (std::ranges::any_of(words, is_gpuseat)) wrapped |= ranks;
    remaining = without(remaining, ranks);
  }
  if (!wrapped.empty() && wrapped == everyone) return std::nullopt;
  return size == launch.rank.local_size ? wrapped : CpuSet{};
}

}  // namespace

std::optional<std::string> programs_file_in(const std::vector<std::string>& launch_line) {
  const auto flag = std::ranges::find(launch_line, "--multi-prog");
  if (launch_line.end() - flag < 2) return std::nullopt;
  return flag[1].starts_with('-') ? launch_line.back() : flag[1];
}

std::optional<CpuSet> wrapped_ranks_in_mpmd(const Launch& launch) {
  const auto& line = launch.process.launch_line;
  if (launch.rank.given) return std::nullopt;
  if (programs_file_in(line)) return wrapped_ranks_in_file(launch);
  const auto contexts = contexts_of(line);
  if (contexts.size() == 1) {
    const bool several =
        parse_number(launch.scan.environment.get(launch.rank.launcher->programs_variable)) > 1;
    return several ? std::optional(CpuSet()) : std::nullopt;
  }
  if (std::ranges::all_of(contexts, &AppContext::wrapped)) return std::nullopt;
  CpuSet wrapped;
  int rank = 0;
  for (const AppContext& context : contexts) {
    for (int i = 0; i < context.ranks.value_or(0) && rank <= launch.rank.local_size; ++i, ++rank) {
      if (context.wrapped) wrapped.insert(rank);
    }
  }
  // The ranks counted from the command line are job-wide ranks. They equal the local ranks only if
  // the whole job is on this node, so otherwise the set is unknown.
  return rank == launch.rank.local_size && wrapped.contains(launch.rank.local_rank) ? wrapped
                                                                                    : CpuSet{};
}

}  // namespace gpuseat
