/// @file
/// Declares Wiring, the result of topo(), which lists the direct links between GPUs.
#pragma once

#include <gpuseat/finding.hpp>
#include <gpuseat/gpu.hpp>
#include <optional>
#include <string>
#include <vector>

namespace gpuseat {

/// A LinkKind names the technology of a direct link between two GPUs.
enum class LinkKind { nvlink, xgmi, xe_link };
/// @var LinkKind::nvlink
/// The link is NVIDIA's NVLink.
/// @var LinkKind::xgmi
/// The link is AMD's xGMI.
/// @var LinkKind::xe_link
/// The link is Intel's Xe Link.

/// A Link sums up all the direct links between two GPUs.
struct Link {
  /// `from` is the Gpu::id of the end that comes first in Wiring::gpus.
  std::string from;
  /// `to` is the Gpu::id of the other end.
  std::string to;
  /// `kind` is the technology of the links.
  LinkKind kind = LinkKind::nvlink;
  /// `count` is the number of links between the two GPUs, and is empty if that is unknown.
  std::optional<int> count{};
  /// `gb_per_s` is the total bandwidth in each direction, in GB/s, and is empty if that is unknown.
  std::optional<double> gb_per_s{};
  /// `switched` is true if the links go through NVSwitch, so that a GPU's peers share the
  /// bandwidth.
  bool switched = false;
};

/// A Wiring lists the GPUs of a node and the direct links between them.
struct Wiring {
  /// `gpus` lists the GPUs whose device files the process can open, including GPUs that a mask such
  /// as `CUDA_VISIBLE_DEVICES` hides. The list covers every vendor, unless Options::vendor is set.
  std::vector<Gpu> gpus;
  /// `links` has one entry for each linked pair. A pair with no entry communicates over PCIe.
  std::vector<Link> links;
  /// `known` is false if the links of some GPUs could not be read, so that `links` may lack pairs.
  bool known = true;
  /// `findings` reports faults such as `link-down`, `narrow-link` and `links-unknown`.
  /// On a node with no GPU, a finding states the cause.
  std::vector<Finding> findings{};
};

}  // namespace gpuseat
