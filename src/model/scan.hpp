#pragma once

#include <array>

#include "base/environment.hpp"
#include "base/pci.hpp"
#include "model/build.hpp"
#include "model/lease.hpp"
#include "model/machine.hpp"
#include "model/view.hpp"

namespace gpuseat {

/// How the caller gives settings, and so how a fix must spell one.
enum class Language {
  command,
  cpp,
  python,
  c,
  c_without_options,  ///< and Fortran; these calls take a few arguments, and else only variables
};

/// A machine as one process sees it.
struct Scan {
  Machine machine;
  Environment environment;
  PerVendor<View> views;
  Vendor vendor = vendors.front();  ///< the one that counts and seats speak of
  bool vendor_given = false;
  Language language = Language::command;  ///< for fixes that name a setting
  Findings file_faults{};                 ///< of the site's file and of NCCL_TOPO_FILE

  std::vector<GpuUse> uses{};  ///< read only for doctor

  std::optional<Program> program{};  ///< likewise

  View& view(Vendor of) { return views.at(index_of(of)); }
  [[nodiscard]] const View& view(Vendor of) const { return views.at(index_of(of)); }
  [[nodiscard]] const View& view() const { return view(vendor); }

  /// The chosen vendor's GPUs that this process may hand out, in order.
  [[nodiscard]] std::vector<Device> granted_gpus() const {
    std::vector<Device> grant;
    for (const std::size_t row : view().grant) grant.push_back(view().gpus[row]);
    return grant;
  }
};

}  // namespace gpuseat
