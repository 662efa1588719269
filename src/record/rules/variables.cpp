// This file selects the environment variables that go into a record. Users attach records to
// support tickets, so it takes only listed names, never the whole environment.
#include <fnmatch.h>

#include <algorithm>

#include "launcher/scheduler.hpp"
#include "record/rules/record.hpp"
#include "settings/table.hpp"
#include "vendor/rules/traits.hpp"

namespace gpuseat {
namespace {

constexpr std::string_view listed_names =
    "ONEAPI_DEVICE_SELECTOR GPUSEAT_SEAT_LEASE GPUSEAT_SEAT_NO_GPU GPUSEAT_SEAT GPUSEAT_DEVICE"
    " GPUSEAT_PCI OMP_NUM_THREADS OMP_PLACES OMP_PROC_BIND"
    " NCCL_DEBUG NCCL_IB_HCA NCCL_SOCKET_IFNAME NCCL_P2P_DISABLE NCCL_ALGO NCCL_PROTO"
    " UCX_NET_DEVICES UCX_TLS FI_CXI_DEVICE_NAME MPICH_OFI_NIC_POLICY MPICH_GPU_SUPPORT_ENABLED";
constexpr std::string_view masked = "***";

bool is_listed(const std::string& name) {
  const auto is_name = [&](std::string_view other) { return other == name; };
  const auto is_in = [&](std::string_view list) {
    return contains(list, name) && std::ranges::any_of(split(list, ' '), is_name);
  };
  const auto is_of_vendor = [&](Vendor vendor) {
    const VendorTraits& traits = traits_of(vendor);
    return is_in(traits.recorded_variables) || std::ranges::any_of(traits.masks, is_name);
  };
  return is_in(listed_names) || is_in(scheduler.recorded_variables) ||
         std::ranges::any_of(vendors, is_of_vendor) ||
         (name.starts_with("GPUSEAT_") && find_setting(name) != nullptr) ||
         std::ranges::any_of(launchers(), [&](const Launcher& launcher) {
           return std::ranges::any_of(launcher.rank, is_name) ||
                  std::ranges::any_of(launcher.local_rank, is_name) ||
                  std::ranges::any_of(launcher.local_size, is_name) ||
                  std::ranges::any_of(launcher.binding_variables, is_name);
         });
}

bool looks_secret(std::string_view name) {
  const std::string text = "_" + lower(name) + "_";
  return std::ranges::any_of(
             split("token,secret,pass,key,cred,auth,cookie,jwt,private,signature,bearer,webhook,"
                   "_pat_,_sig_,_pw_,_dsn_,connection_string,precondition_transports",
                   ','),
             [&](std::string_view word) { return contains(text, word); }) ||
         (text.ends_with("_pwd_") && text != "_pwd_");
}

}  // namespace

std::string without_passwords(std::string value) {
  for (auto at = value.find("://"); at != std::string::npos; at = value.find("://", at)) {
    at += 3;
    const auto authority = std::string_view(value).substr(at, value.find_first_of("/ ", at) - at);
    if (const auto end = authority.rfind('@'); end != std::string_view::npos)
      value.replace(at, end, masked);
  }
  for (auto at = value.find_first_of("?&; "); at != std::string::npos;
       at = value.find_first_of("?&; ", at + 1)) {
    const auto end = std::min(value.find_first_of("?&; ", at + 1), value.size());
    const auto equals = std::string_view(value).substr(at, end - at).find('=');
    if (equals != std::string_view::npos && looks_secret(value.substr(at + 1, equals - 1)))
      value.replace(at + equals + 1, end - at - equals - 1, masked);
  }
  return value;
}

Environment::Variables recorded_variables(const Environment& environment,
                                          const std::vector<std::string>& patterns) {
  Environment::Variables kept;
  for (const auto& [name, value] : environment.variables()) {
    const char* text = name.c_str();
    if (is_listed(name)) {
      kept[name] = value;
    } else if (std::ranges::any_of(patterns, [&](const std::string& pattern) {
                 return ::fnmatch(pattern.c_str(), text, 0) == 0;
               })) {
      kept[name] = looks_secret(name) ? std::string(masked) : without_passwords(value);
    }
  }
  return kept;
}

}  // namespace gpuseat
