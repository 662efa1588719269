#include "placement/exports.hpp"

#include <algorithm>

#include "launcher/outer_seat.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

void export_list(Seat& seat, const Scan& scan, const std::vector<Device>& gpus,
                 const GpuShare& listed) {
  const std::string mask = join(listed, ",", [&](std::size_t at) { return gpus[at].mask_name; });
  for (const std::size_t at : listed) {
    if (!gpus[at].mask_name.empty()) continue;
    throw Error("prediction-differs"_code,
                fmt::format("The runtime shows {}, which the kernel does not list, so no mask can "
                            "name it.",
                            describe(gpus[at])),
                fmt::format("Unset the mask, or use {}.", spell(scan.language, "--expose", "all")));
  }
  traits_of(scan.vendor).export_mask(seat.env, scan, mask, listed.size());
}

}  // namespace

void export_mask(Seat& seat, const Scan& scan, const std::vector<Device>& grant,
                 const GpuShare& own, Expose expose) {
  const View& view = scan.view();
  if (expose == Expose::all) {
    const Device& first = grant[own.front()];
    if (!view.stacked_by_scheduler) {
      seat.device = first.ordinal.value_or(0);
      return;
    }
    export_list(seat, scan, view.gpus, view.grant);
    const auto is_first = [&](std::size_t row) { return view.gpus[row].id == first.id; };
    seat.device = static_cast<int>(std::ranges::find_if(view.grant, is_first) - view.grant.begin());
    return;
  }
  GpuShare listed = own;
  for (std::size_t at = 0; expose == Expose::first && at < grant.size(); ++at) {
    if (std::ranges::find(own, at) == own.end()) listed.push_back(at);
  }
  export_list(seat, scan, grant, listed);
  seat.device = 0;
}

void export_no_gpu(Seat& seat, const Scan& scan) {
  // Not an empty mask, under which Level Zero and HIP 5.2 show every GPU.
  traits_of(scan.vendor).export_mask(seat.env, scan, "-1", 0);
}

void export_nics(Seat& seat, const Environment& environment, const std::vector<const Nic*>& nics) {
  if (nics.empty()) return;
  const auto offer = [&](const char* variable, const char* prefix, auto spell) {
    if (!environment.has(variable)) seat.env[variable] = prefix + join(nics, ",", spell);
  };
  switch (nics.front()->kind) {
    case NicKind::rdma:
      offer("UCX_NET_DEVICES", "", [](const Nic* nic) { return nic->name + ":1"; });
      // Without the '=', NCCL matches prefixes, and mlx5_1 would take mlx5_10 too.
      offer("NCCL_IB_HCA", "=", [](const Nic* nic) { return nic->name; });
      break;
    case NicKind::slingshot:
      // A user's own mapping counts all the node's NICs, so none may be hidden.
      if (environment.has("MPICH_OFI_NIC_MAPPING")) break;
      // Machine files know only the interface, hsnN or hsiN, of the device cxiN.
      offer("FI_CXI_DEVICE_NAME", "", [](const Nic* nic) {
        return "cxi" + nic->name.substr(nic->name.find_last_not_of("0123456789") + 1);
      });
      // Cray MPICH chooses for itself, by the CPUs or by the rank unless it is told this.
      if (!environment.has("MPICH_OFI_NIC_POLICY")) seat.env["MPICH_OFI_NIC_POLICY"] = "GPU";
      break;
    case NicKind::ethernet: offer("UCX_NET_DEVICES", "", [](const Nic* nic) { return nic->name; });
  }
}

void export_cpus(Seat& seat, int cores) {
  seat.env["GPUSEAT_SEAT_CPUS"] = seat.cpus.to_string();
  seat.env["GPUSEAT_SEAT_CORES"] = std::to_string(cores);
}

void export_openmp(Seat& seat, const Environment& environment, int cores, int sharers) {
  const auto offer = [&](const char* variable, const std::string& value) {
    if (!environment.has(variable)) seat.env[variable] = value;
  };
  offer("OMP_NUM_THREADS", std::to_string(std::max(1, cores / sharers)));
  // Ranks with the same CPUs would pin their threads to the same cores. The runtimes' own
  // variables are the user's choice too.
  if (sharers > 1 || environment.has("KMP_AFFINITY") || environment.has("GOMP_CPU_AFFINITY"))
    return;
  offer("OMP_PLACES", "cores");
  offer("OMP_PROC_BIND", "spread");
}

void export_identity(Seat& seat) {
  seat.env["GPUSEAT_SEAT"] = seat_name(seat.local_rank, seat.local_size);
  if (seat.gpus.empty()) {
    seat.env["GPUSEAT_DEVICE"] = seat.env["GPUSEAT_PCI"] = seat.env["GPUSEAT_IDS"] = std::nullopt;
    return;
  }
  seat.env["GPUSEAT_DEVICE"] = std::to_string(seat.device);
  seat.env["GPUSEAT_PCI"] = join(seat.gpus, ",", [](const Gpu& gpu) { return gpu.pci; });
  seat.env["GPUSEAT_IDS"] = join(seat.gpus, ",", [](const Gpu& gpu) { return gpu.id; });
}

}  // namespace gpuseat
