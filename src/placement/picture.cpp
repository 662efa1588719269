// This file draws the diagram of a node for `gpuseat plan`. It uses only ASCII, so that the diagram
// stays readable in job logs and support tickets.
#include <algorithm>
#include <map>

#include "base/cpu_text.hpp"
#include "placement/plan_report.hpp"
#include "placement/topology.hpp"

namespace gpuseat {
namespace {

constexpr std::string_view rank_symbols = "0123456789abcdefghijklmnopqrstuvwxyz";
constexpr std::size_t frame_width = 4;

struct Box {
  std::string title;
  CpuSet cpus;
  std::vector<std::string> lines{};
};

/// Returns one character for each core in `cpus`: the symbol of its rank, or '.' if it is unused.
std::string core_bar(const Machine& machine, const CpuSet& cpus,
                     const std::map<int, char>& symbol_of_cpu) {
  std::string bar;
  for (const Core& core : sort_cores(machine, cpus)) {
    char symbol = '.';
    for (const int cpu : core.cpus.to_vector()) {
      if (const auto found = symbol_of_cpu.find(cpu); found != symbol_of_cpu.end())
        symbol = found->second;
    }
    bar += symbol;
  }
  return bar;
}

void add_cores(std::vector<Box>& boxes, const Machine& machine, const Plan& plan,
               std::size_t room) {
  std::map<int, char> symbol_of_cpu;
  for (const Seat& seat : plan.seats) {
    const char symbol =
        rank_symbols[static_cast<std::size_t>(seat.local_rank) % rank_symbols.size()];
    for (const int cpu : seat.cpus.to_vector()) {
      if (!symbol_of_cpu.emplace(cpu, symbol).second) symbol_of_cpu[cpu] = '*';
    }
  }
  constexpr std::string_view label = "cores  ";
  const std::size_t per_line =
      std::clamp<std::size_t>((room - std::min(room, label.size())) / 8 * 8, 8, 64);
  for (Box& box : boxes) {
    const std::string bar = core_bar(machine, box.cpus, symbol_of_cpu);
    for (std::size_t at = 0; at < bar.size(); at += per_line) {
      box.lines.push_back(
          fmt::format("{:{}}{}", at == 0 ? label : "", label.size(), bar.substr(at, per_line)));
    }
  }
}

Box& box_near(std::vector<Box>& boxes, const Device& gpu) {
  for (Box& box : boxes) {
    if (box.cpus.intersects(gpu.near_cpus) || box.cpus.empty()) return box;
  }
  return boxes.emplace_back(Box{"near no usable CPU", {}});
}

void add_gpus(std::vector<Box>& boxes, const View& view, const Plan& plan) {
  std::map<std::string, std::vector<int>> ranks_on;
  for (const Seat& seat : plan.seats) {
    for (const Gpu& gpu : seat.gpus) ranks_on[gpu.id].push_back(seat.local_rank);
  }
  const auto draw = [&](const Device& gpu) {
    const auto& ranks = ranks_on[gpu.id];
    std::string users = gpu.hidden_by.empty() ? "idle" : "hidden";
    if (!ranks.empty())
      users = fmt::format("rank{} {}", ranks.size() > 1 ? "s" : "", ranges_text(ranks));
    box_near(boxes, gpu)
        .lines.push_back(
            printable(fmt::format("GPU {:<4} {}  {}", smi_label(gpu), gpu.pci, users)));
  };
  for (const Device& gpu : view.gpus) {
    const bool by_tile = std::ranges::any_of(
        gpu.parts, [&](const Part& part) { return ranks_on.contains(part_of(gpu, part).id); });
    if (!by_tile) draw(gpu);
    for (const Part& part : by_tile ? gpu.parts : std::vector<Part>{}) draw(part_of(gpu, part));
  }
}

}  // namespace

std::string node_picture(const Scan& scan, const Plan& plan, const Terminal& terminal) {
  const Machine& machine = scan.machine;
  std::vector<Box> boxes;
  for (const NumaNode& node : machine.numa_nodes)
    boxes.push_back({fmt::format("NUMA {}", node.id), node.cpus});
  if (boxes.empty()) boxes.push_back({"node", machine.cpus});
  const std::size_t room = terminal.width - std::min(terminal.width, frame_width);
  add_cores(boxes, machine, plan, room);
  add_gpus(boxes, scan.view(), plan);

  std::size_t width = 0;
  for (const Box& box : boxes) {
    width = std::max(width, box.title.size() + 2);
    for (const std::string& line : box.lines) width = std::max(width, std::min(line.size(), room));
  }
  std::string text;
  for (const Box& box : boxes) {
    text += fmt::format("+- {} {}+\n", terminal.paint(box.title, Tone::bold),
                        std::string(width - box.title.size() - 1, '-'));
    for (const std::string& line : box.lines) {
      text += fmt::format("| {:{}} |\n",
                          line.size() > width ? line.substr(0, width - 3) + "..." : line, width);
    }
  }
  const char* more =
      plan.seats.size() > rank_symbols.size() ? " (a is 10, and 0 is 36 again)" : " (a is 10)";
  return text + "+" + std::string(width + 2, '-') + "+\n" +
         terminal.paragraph(
             fmt::format("Each core shows its rank{}, '.' if unused, or '*' if shared.",
                         plan.seats.size() > 10 ? more : ""));
}

}  // namespace gpuseat
