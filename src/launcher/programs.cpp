#include "launcher/programs.hpp"

#include <algorithm>

#include "base/cpu_text.hpp"
#include "launcher/rank.hpp"

namespace gpuseat {
namespace {

/// One part of "mpiexec -n 4 gpuseat run a : -n 4 b".
struct Context {
  std::optional<int> ranks;
  bool wrapped = false;
};

bool is_gpuseat(std::string_view word) { return word == "gpuseat" || word.ends_with("/gpuseat"); }

std::vector<Context> contexts_of(const std::vector<std::string>& line) {
  std::vector<Context> contexts(1);
  for (std::size_t at = 1; at < line.size(); ++at) {
    const std::string& word = line[at];
    Context& context = contexts.back();
    if (!context.ranks && is_one_of(line[at - 1], {"-n", "-np", "--n", "--np"}))
      context.ranks = parse_number(word);
    if (is_gpuseat(word)) context.wrapped = true;
    if (word == ":") contexts.emplace_back();
  }
  return contexts;
}

/// Each line has a list of ranks, or "*" for the rest, and then their command.
std::optional<OtherPrograms> others_in_file(const Launch& launch) {
  std::string text = launch.process.programs_file;
  std::ranges::replace(text, '\t', ' ');
  const int size = launch.rank.size.value_or(0);
  const CpuSet everyone = parse_cpu_list(fmt::format("0-{}", size - 1)).value_or(CpuSet{});
  CpuSet left = everyone;
  CpuSet wrapped;
  for (const auto line : split(text, '\n')) {
    const auto words = split(trim(line), ' ');
    if (words.empty()) continue;
    const CpuSet ranks =
        words[0] == "*" ? left : left & parse_cpu_list(words[0]).value_or(CpuSet{});
    if (std::ranges::any_of(words, is_gpuseat)) wrapped |= ranks;
    left = without(left, ranks);
  }
  if (!wrapped.empty() && wrapped == everyone) return std::nullopt;
  return OtherPrograms{size == launch.rank.local_size ? wrapped : CpuSet{}};
}

}  // namespace

std::optional<std::string> programs_file_in(const std::vector<std::string>& launch_line) {
  const auto flag = std::ranges::find(launch_line, "--multi-prog");
  if (launch_line.end() - flag < 2) return std::nullopt;
  return flag[1].starts_with('-') ? launch_line.back() : flag[1];
}

std::optional<OtherPrograms> other_programs(const Launch& launch) {
  const auto& line = launch.process.launch_line;
  if (launch.rank.given) return std::nullopt;
  if (programs_file_in(line)) return others_in_file(launch);
  const auto contexts = contexts_of(line);
  if (contexts.size() == 1) {
    const bool several =
        parse_number(launch.scan.environment.get(launch.rank.launcher->programs_variable)) > 1;
    return several ? std::optional(OtherPrograms()) : std::nullopt;
  }
  if (std::ranges::all_of(contexts, &Context::wrapped)) return std::nullopt;
  OtherPrograms others;
  int rank = 0;
  for (const Context& context : contexts) {
    for (int i = 0; i < context.ranks.value_or(0) && rank <= launch.rank.local_size; ++i, ++rank) {
      if (context.wrapped) others.own_ranks.insert(rank);
    }
  }
  // Only on a single node are those the local ranks.
  if (rank != launch.rank.local_size || !others.own_ranks.contains(launch.rank.local_rank))
    others.own_ranks = {};
  return others;
}

}  // namespace gpuseat
