#include "discovery/read_machine.hpp"

#include <algorithm>

#include "discovery/evidence.hpp"
#include "os/affinity.hpp"
#include "os/process.hpp"
#include "os/sysfs.hpp"
#include "vendor/backend.hpp"

namespace gpuseat {
namespace {

std::string run_machine_file_task(const Request& request, const char* task) {
  const std::string& name = request.settings.machine;
  const auto child = request.helpers.start({task, name});
  if (!child->wait(request.helpers.deadline)) {
    throw Error("bad-machine-file"_code,
                fmt::format("The machine file {} could not be read within {}.", shell_quote(name),
                            request.helpers.timeout_text()),
                fmt::format("Name a file that is complete, or allow more time with {}.",
                            request.settings.spell("--deadline")));
  }
  if (const Message* error = child->find("error")) {
    if (auto finding = error->value<Finding>()) {
      if (!request.settings.given("--machine"))
        finding->message +=
            fmt::format(" The file is named by {}.", request.settings.name_as_set("--machine"));
      throw Error(*finding);
    }
  }
  if (const Message* reply = child->find(task)) return reply->text("text");
  throw Error("bad-machine-file"_code,
              fmt::format("The machine file {} is damaged: hwloc failed on it with {}.",
                          shell_quote(name), child->crash().value_or("no reply")),
              "Make the file again on the node, with: gpuseat snapshot > node.xml");
}

}  // namespace

Machine read_gpus(const Request& request) {
  Machine machine;
  machine.host = host_name();
  // Reading the kernel's files may take only half of the time allowed. The rest is kept for the
  // vendors' libraries, which can report more about a GPU that is slow to respond.
  const Helpers helpers = request.helpers.until(50);
  for (const Vendor vendor : vendors) {
    const Backend& backend = backend_of(vendor);
    backend.discover(request.files, helpers, machine);
    Driver& driver = machine.driver(vendor);
    driver.undescribed = driver.loaded && backend.needs_management(machine, request.environment());
  }
  return machine;
}

std::vector<Vendor> vendors_to_query(const Machine& machine, bool details) {
  std::vector<Vendor> wanted;
  std::ranges::copy_if(vendors, std::back_inserter(wanted), [&](Vendor vendor) {
    const Driver& driver = machine.driver(vendor);
    return driver.loaded && driver.management == Management::not_queried &&
           (details || driver.undescribed);
  });
  return wanted;
}

void query_management_libraries(Machine& machine, const Request& request,
                                const std::vector<Vendor>& wanted) {
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    // Shorten this vendor's deadline, so that a hang in its library leaves time for the remaining
    // vendors.
    Helpers helpers = request.helpers;
    helpers.deadline -=
        (helpers.deadline - Clock::now()) * static_cast<int>(wanted.size() - at - 1) / 4;
    Driver& driver = machine.driver(wanted[at]);
    try {
      backend_of(wanted[at]).describe(request.files, helpers, machine);
    } catch (const Error&) {
      // No child process could be started, so the data from the kernel's files stays as it is.
      driver.management = Management::failed;
    }
    if (driver.management == Management::ok) driver.undescribed = false;
  }
}

void add_links(Machine& machine, const Request& request, Vendor vendor) {
  Driver& driver = machine.driver(vendor);
  if (!machine.live() || !driver.loaded || std::exchange(driver.links_queried, true)) return;
  try {
    backend_of(vendor).read_links(request.files, request.helpers, machine);
  } catch (const Error&) {
    // No child process could be started. Treat that like a timeout, because other ranks may still
    // have read the links.
    driver.links_late = true;
  }
}

void read_cpus_and_locality(Machine& machine, const Files& files) {
  read_numa_nodes(files, machine);
  // A sandbox without /sys lists no CPUs, so fall back on this process's cpuset.
  if (machine.cpus.empty()) machine.cpus = own_cpuset();
  read_cores(files, machine.cpus, machine);
  for (Device& gpu : machine.gpus) read_locality(files, machine, gpu);
}

Machine read_machine_file(const Request& request) {
  auto machine = from_text<Machine>(run_machine_file_task(request, "machine"));
  if (!machine) {
    throw Error("helper-failed"_code,
                fmt::format("The program {} is another gpuseat version.", request.helpers.program),
                "Install the gpuseat program and library together.");
  }
  machine->file = request.settings.machine;
  return *machine;
}

std::string snapshot_machine_file(const Request& request) {
  return run_machine_file_task(request, "snapshot");
}

void add_evidence(Machine& machine, const Request& request) {
  const Files& files = request.files;
  machine.system_info = read_system_info(files, request.environment());
  for (Device& gpu : scan_pci_bus(files)) {
    const bool may_be_known = std::ranges::any_of(machine.gpus, [&](const Device& known) {
      return known.pci == gpu.pci || (known.vendor == gpu.vendor && known.pci.empty());
    });
    // Skip a PCI device that may be a working GPU: one that is already listed, or one whose driver
    // does not list its GPUs or lists one without a PCI address.
    if (machine.driver(gpu.vendor).unlisted || may_be_known) continue;
    gpu.other_driver = driver_of(files, gpu.pci);
    // A container hides the driver's /proc entries for the GPUs that it was not given. Such a GPU
    // is bound to the right driver, so report its entry as missing and not the GPU as faulty.
    const VendorTraits& traits = traits_of(gpu.vendor);
    if (traits.driver_entries != nullptr && gpu.other_driver == traits.kernel_module) {
      gpu.file = {traits.driver_entries + gpu.pci, Access::missing};
    } else {
      gpu.health = is_off_the_bus(files, gpu.pci) ? Health::lost : Health::no_driver;
    }
    gpu.driver_order = std::numeric_limits<int>::max();
    machine.gpus.push_back(std::move(gpu));
  }
  for (Device& gpu : machine.gpus) {
    gpu.behind_iommu = files.text(pci_folder(gpu.pci) + "/iommu_group/type").starts_with("DMA");
  }
  for (const Vendor vendor : vendors) {
    Driver& driver = machine.driver(vendor);
    if (std::ranges::count(machine.gpus, vendor, &Device::vendor) == 0) continue;
    if (!driver.loaded ||
        std::ranges::count(machine.gpus, Health::no_driver, &Device::health) > 0) {
      find_kernel_module(files, traits_of(vendor).kernel_module, machine.system_info.kernel,
                         driver.evidence.module);
    }
    if (const auto gather = backend_of(vendor).gather_evidence)
      gather(files, request.environment(), driver);
  }
}

}  // namespace gpuseat
