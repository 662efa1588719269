// The seats of all the ranks on one node.
#pragma once

#include <optional>
#include <vector>

#include <gpuseat/seat.hpp>

#include "model/survey.hpp"
#include "placement/cores.hpp"
#include "placement/gpus.hpp"

namespace gpuseat {

struct Request {
  int ranks = 1;
  std::optional<CpuSet> pool{};  ///< none: leave CPUs alone
  Policy policy = Policy::block;
  Expose expose = Expose::own;
  Cores cores = Cores::automatic;
  std::optional<int> gpus_per_rank{};
  bool share = true;
  bool export_nic = false;
  /// Whether the ranks are known to see the same GPUs. If not, nothing is said about sharing.
  bool one_view = true;
};

/// Options, then the site's GPUSEAT_* variables, then defaults.
Request make_request(const PlanOptions& options, const Environment& environment, int ranks,
                     Expose default_expose = Expose::own);
/// The chosen vendor's GPUs that this process may hand out, in order.
std::vector<Device> granted_gpus(const Survey& survey);

/// Who gets what. Cheaper than a Plan, for a rank that wants only its own seat.
class Layout {
 public:
  /// Throws if the request can't be met. `grant` is not empty.
  Layout(const Survey& survey, std::vector<Device> grant, Request request);

  [[nodiscard]] Seat seat(int rank) const;
  [[nodiscard]] Plan plan() const;
  [[nodiscard]] std::vector<Device> gpus_of(int rank) const;
  [[nodiscard]] const Findings& findings() const { return findings_; }
  [[nodiscard]] bool shares_gpus() const;

 private:
  void choose_gpus();
  void check_sharing();
  void choose_cores();
  [[nodiscard]] std::vector<int> ranks_per_gpu() const;

  const Survey& survey_;
  std::vector<Device> grant_;
  Request request_;
  std::vector<GpuShare> gpus_;
  std::vector<std::vector<const Nic*>> nics_;
  CoreShares cores_;
  Findings findings_;
};

}  // namespace gpuseat
