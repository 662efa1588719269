#include "doctor/rules/runtime_comparison.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "discovery/rules/visibility.hpp"
#include "model/links.hpp"
#include "vendor/rules/comparison_traits.hpp"
#include "vendor/rules/native_errors.hpp"

namespace gpuseat {
namespace {

/// Shown holds the GPUs that a runtime shows, in the order of their ordinals.
struct Shown {
  std::vector<Gpu> gpus{};
  /// `error` is set if the runtime refused to start, which is an answer that can be compared.
  std::string error{};
  /// `unknown` says why there is no answer to compare.
  std::string unknown{};
};

std::string index_or_address(const Gpu& gpu) { return gpu.index ? smi_label(gpu) : describe(gpu); }

std::string gpu_list_text(const std::vector<Gpu>& gpus) {
  return gpus.empty() ? "none" : join(gpus, ",", index_or_address);
}

std::string shown_text(const Shown& shown) {
  return shown.error.empty() ? gpu_list_text(shown.gpus) : shown.error;
}

bool shows_exactly(const Shown& shown, const std::vector<Gpu>& gpus) {
  return shown.error.empty() && std::ranges::equal(shown.gpus, gpus, {}, &Gpu::id, &Gpu::id);
}

std::vector<Gpu> visible_in(const View& view) {
  const auto devices = view.visible_gpus();
  return {devices.begin(), devices.end()};
}

View predict_under(const Scan& scan, const Exports& changes) {
  return predict(scan.machine, scan.environment.with(changes), scan.vendor);
}

/// Identifies the GPUs of `answer` by their UUIDs and PCI addresses among those of `view`.
Shown identify_gpus(View view, const Answer& answer) {
  using enum Answer::Outcome;
  if (answer.outcome == hung) return {.unknown = "no answer within " + answer.detail};
  if (answer.outcome == crashed) return {.unknown = "the runtime ended with " + answer.detail};
  if (answer.outcome == no_library) return {.unknown = answer.detail};
  if (answer.code != 0 && !means_no_device(runtime_of(view.vendor), answer.code))
    return {.error = fmt::format("error {}", answer.code)};
  if (std::ranges::any_of(answer.gpus,
                          [](const Device& gpu) { return gpu.pci.empty() && gpu.uuid.empty(); }))
    return {.unknown = "the runtime gave no UUID or PCI address"};
  adopt(view, answer);
  return {visible_in(view)};
}

/// Formats the variables that `mask` sets, with UUIDs cut short.
std::string mask_summary(const Exports& mask) {
  const auto shorten = [](std::string_view entry) {
    return entry.size() > 16 ? fmt::format("{}...", entry.substr(0, 12)) : std::string(entry);
  };
  std::vector<std::string> words;
  for (const auto& [name, value] : mask) {
    if (value) words.push_back(name + "=" + join(split(*value, ','), ",", shorten));
  }
  return join(words, " ");
}

std::vector<Exports> masks_to_try(const Scan& scan) {
  const VendorTraits& traits = traits_of(scan.vendor);
  std::vector<Device> gpus = scan.granted_gpus();
  std::erase_if(gpus, [](const Device& gpu) { return gpu.mask_name.empty(); });
  if (gpus.empty()) return {};
  // The first four and the last four GPUs keep the masks readable on a node with many partitions.
  if (gpus.size() > 8) gpus.erase(gpus.begin() + 4, gpus.end() - 4);
  std::vector<std::string> reversed;
  for (const Device& gpu : gpus) reversed.insert(reversed.begin(), gpu.mask_name);
  const auto mask_of = [&](const std::vector<std::string>& entries) {
    Exports mask;
    traits.export_mask(mask, scan, join(entries, ","), entries.size());
    return mask;
  };
  const Device& first = gpus.front();
  const Device& last = gpus.back();
  std::vector<Exports> masks{mask_of(reversed), mask_of({last.mask_name}), mask_of({"-1"})};
  if (gpus.size() > 1) masks.push_back(mask_of({last.mask_name, "999", first.mask_name}));
  if (traits.uuid_entries != UuidEntries::none && !first.uuid.empty() && !last.uuid.empty()) {
    masks.push_back(first.uuid == last.uuid ? mask_of({last.uuid})
                                            : mask_of({last.uuid, first.uuid}));
  }
  if (traits.comparison != nullptr) {
    for (const Exports& mask : traits.comparison->more_masks(masks.front(), reversed.size()))
      masks.push_back(mask);
  }
  return masks;
}

bool within_grant(const Scan& scan, const View& view) {
  const auto grant = scan.granted_gpus();
  return std::ranges::all_of(visible_in(view), [&](const Gpu& gpu) {
    return std::ranges::count(grant, gpu.id, &Gpu::id) > 0;
  });
}

/// Returns `gpus` with the smi indices that `scan` gives them. A plan's own indices may differ,
/// because planning does not query the management library.
std::vector<Gpu> with_indices_of(const Scan& scan, std::vector<Gpu> gpus) {
  for (Gpu& gpu : gpus) {
    const auto known = std::ranges::find(scan.view().gpus, gpu.id, &Gpu::id);
    if (known != scan.view().gpus.end()) gpu.index = known->index;
  }
  return gpus;
}

/// Adds one row for the seats of `plan` from rank `first` up to, but not including, rank `end`.
void add_seats(Comparison& table, const Scan& scan, const Plan& plan, std::size_t first,
               std::size_t end, const QueryRuntime& query) {
  std::string subject = counted(plan.seats.size(), "rank");
  if (end - first < plan.seats.size()) subject += fmt::format(": {}-{}", first, end - 1);
  std::vector<std::string> ours;
  std::vector<std::string> theirs;
  std::string unknown;
  bool agrees = true;
  for (std::size_t rank = first; rank < end; ++rank) {
    const Seat& seat = plan.seats[rank];
    const Shown shown = identify_gpus(predict_under(scan, seat.env), query(seat.env));
    ours.push_back(gpu_list_text(with_indices_of(scan, seat.gpus)));
    theirs.push_back(shown.unknown.empty() ? shown_text(shown) : "?");
    if (!shown.unknown.empty()) unknown = shown.unknown;
    agrees = agrees && (!shown.unknown.empty() || shows_exactly(shown, seat.gpus));
  }
  if (agrees && !unknown.empty()) {
    table.skip(subject, join(ours, " "), unknown);
  } else {
    table.add(subject, join(ours, " "), join(theirs, " "), agrees);
  }
}

Comparison runtime_table(const Scan& scan, const char* title) {
  return {title, title_of(runtime_of(scan.vendor))};
}

}  // namespace

Comparison compare_order(const Scan& scan, const QueryRuntime& query) {
  Comparison table = runtime_table(scan, "Order: the GPU behind each ordinal");
  const View view = predict_under(scan, {});
  const std::vector<Gpu> ours = visible_in(view);
  const Shown shown = identify_gpus(view, query({}));
  table.omitted = shown.unknown + shown.error;
  const auto text_at = [](const std::vector<Gpu>& gpus, std::size_t at) {
    return at < gpus.size() ? fmt::format("{} ({})", smi_label(gpus[at]), place_text(gpus[at]))
                            : "none";
  };
  for (std::size_t at = 0; at < std::max(ours.size(), shown.gpus.size()); ++at) {
    const bool agrees =
        at < std::min(ours.size(), shown.gpus.size()) && ours[at].id == shown.gpus[at].id;
    table.add(fmt::format("ordinal {}", at), text_at(ours, at), text_at(shown.gpus, at), agrees);
  }
  // gpuseat can't predict the order of different models, and has taken it from the runtime.
  if (std::ranges::any_of(view.gpus, [](const Device& gpu) { return gpu.speed_rank.has_value(); }))
    table.title += " (the models differ, so gpuseat took their order from the runtime)";
  return table;
}

Comparison compare_masks(const Scan& scan, const QueryRuntime& query) {
  Comparison table = runtime_table(scan, "Masks: the GPUs that are visible under each");
  std::set<Exports> tried;
  for (const Exports& mask : masks_to_try(scan)) {
    if (!tried.insert(mask).second) continue;
    const View view = predict_under(scan, mask);
    if (view.uncertainty == Uncertainty::mixed_models || !within_grant(scan, view)) {
      table.skip(mask_summary(mask), "", "it may select a GPU outside this job");
      continue;
    }
    const std::vector<Gpu> ours = visible_in(view);
    const Shown shown = identify_gpus(view, query(mask));
    const std::string predicted = gpu_list_text(ours) + (view.certain() ? "" : " (uncertain)");
    if (shown.unknown.empty()) {
      table.add(mask_summary(mask), predicted, shown_text(shown), shows_exactly(shown, ours));
    } else {
      table.skip(mask_summary(mask), predicted, shown.unknown);
    }
  }
  if (table.rows.empty()) table.omitted = "no mask can name these GPUs";
  return table;
}

Comparison compare_seats(const Scan& scan, const PlanRanks& plan, const QueryRuntime& query) {
  constexpr std::size_t ranks_in_row = 16;
  Comparison table =
      runtime_table(scan, "Seats: the GPUs of each rank, with a space between ranks");
  const std::size_t gpus = scan.view().grant.size();
  for (const std::size_t ranks : std::set<std::size_t>{1, 2, gpus, 2 * gpus}) {
    try {
      const Plan planned = plan(static_cast<int>(ranks));
      for (std::size_t first = 0; first < ranks; first += ranks_in_row)
        add_seats(table, scan, planned, first, std::min(ranks, first + ranks_in_row), query);
    } catch (const Error& error) {
      table.skip(counted(ranks, "rank"), "", error.finding().message);
    }
  }
  return table;
}

Comparison compare_peers(const Scan& scan, const PeerAccess& access) {
  Comparison table = runtime_table(scan, "Peers: a direct link must give peer access");
  table.omitted = access.failure;
  const auto gpus = scan.view().visible_gpus();
  const LinkTable links(scan.machine, gpus);
  for (std::size_t one = 0; one < gpus.size(); ++one) {
    std::vector<Gpu> linked;
    std::vector<Gpu> accessible;
    bool agrees = true;
    for (std::size_t other = 0; other < gpus.size(); ++other) {
      const bool has_access = access.pairs.contains({one, other});
      if (has_access) accessible.push_back(gpus[other]);
      if (links.between(one, other) == nullptr) continue;
      linked.push_back(gpus[other]);
      agrees = agrees && has_access;
    }
    table.add("GPU " + smi_label(gpus[one]), "links to " + gpu_list_text(linked),
              "access to " + gpu_list_text(accessible), agrees);
    // Peer access over PCIe depends on the chipset and the driver, and gpuseat does not predict it.
    if (linked.empty()) table.rows.back().result = ComparedRow::Result::no_claim;
  }
  return table;
}

}  // namespace gpuseat
