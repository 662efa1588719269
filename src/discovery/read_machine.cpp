#include "discovery/read_machine.hpp"

#include <algorithm>

#include "discovery/kernel_modules.hpp"
#include "discovery/system_info.hpp"
#include "model/names.hpp"
#include "os/affinity.hpp"
#include "os/process.hpp"
#include "os/sysfs.hpp"
#include "vendor/backend.hpp"

namespace gpuseat {
namespace {

std::string ask_about_file(const Request& request, const char* task) {
  const std::string& name = request.settings.machine;
  const auto child = request.helpers.start({task, name});
  if (!child->wait(request.helpers.deadline)) {
    throw Error("bad-machine-file"_code,
                fmt::format("The machine file {} could not be read within {}.", shell_word(name),
                            request.helpers.timeout_text()),
                fmt::format("Name a file that is complete, or allow longer with {}.",
                            request.settings.spell("--deadline")));
  }
  if (const Message* error = child->find("error")) {
    if (auto finding = error->value<Finding>()) {
      if (!request.settings.given("--machine"))
        finding->message +=
            fmt::format(" It is named by {}.", request.settings.name_as_set("--machine"));
      throw Error(*finding);
    }
  }
  if (const Message* reply = child->find(task)) return reply->text("text");
  throw Error("bad-machine-file"_code,
              fmt::format("The machine file {} is damaged: hwloc ended on it with {}.",
                          shell_word(name), child->crash().value_or("no reply")),
              "Make it again on the node, with: gpuseat snapshot > node.xml");
}

}  // namespace

Machine read_gpus(const Request& request) {
  Machine machine;
  machine.host = host_name();
  // Half of the time is left for the libraries, which can tell more about a GPU that is late.
  const Helpers helpers = request.helpers.until(50);
  for (const Vendor vendor : vendors) {
    const Backend& backend = backend_of(vendor);
    backend.discover(request.files, helpers, machine);
    Driver& driver = machine.driver(vendor);
    driver.undescribed = driver.loaded && backend.needs_describing(machine, request.environment());
  }
  return machine;
}

std::vector<Vendor> vendors_to_query(const Machine& machine, bool details) {
  std::vector<Vendor> wanted;
  std::ranges::copy_if(vendors, std::back_inserter(wanted), [&](Vendor vendor) {
    const Driver& driver = machine.driver(vendor);
    return driver.loaded && driver.management == Management::unasked &&
           (details || driver.undescribed);
  });
  return wanted;
}

void query_management_libraries(Machine& machine, const Request& request,
                                const std::vector<Vendor>& wanted) {
  for (std::size_t at = 0; at < wanted.size(); ++at) {
    // A library that hangs must leave time for those of the vendors after it.
    Helpers helpers = request.helpers;
    helpers.deadline -=
        (helpers.deadline - Clock::now()) * static_cast<int>(wanted.size() - at - 1) / 4;
    Driver& driver = machine.driver(wanted[at]);
    try {
      backend_of(wanted[at]).describe(request.files, helpers, machine);
    } catch (const Error&) {
      driver.management = Management::failed;  // no helper started; what the kernel said stands
    }
    if (driver.management == Management::ok) driver.undescribed = false;
  }
}

void add_links(Machine& machine, const Request& request, Vendor vendor) {
  Driver& driver = machine.driver(vendor);
  if (!machine.live() || !driver.loaded || std::exchange(driver.links_asked, true)) return;
  try {
    backend_of(vendor).read_links(request.files, request.helpers, machine);
  } catch (const Error&) {
    driver.links_late = true;  // no helper started, as may not befall every rank
  }
}

void read_cpus_and_locality(Machine& machine, const Files& files) {
  read_numa_nodes(files, machine);
  if (machine.cpus.empty()) machine.cpus = own_cpuset();  // a sandbox without /sys
  read_cores(files, machine.cpus, machine);
  for (Device& gpu : machine.gpus) read_locality(files, machine, gpu);
}

Machine read_machine_file(const Request& request) {
  auto machine = from_text<Machine>(ask_about_file(request, "machine"));
  if (!machine) {
    throw Error("helper-failed"_code,
                fmt::format("The helper {} is of another version.", request.helpers.program),
                "Install the gpuseat program and library together.");
  }
  machine->file = request.settings.machine;
  return *machine;
}

std::string snapshot_machine_file(const Request& request) {
  return ask_about_file(request, "snapshot");
}

void add_evidence(Machine& machine, const Request& request) {
  const Files& files = request.files;
  machine.system_info = read_system_info(files, request.environment());
  for (Device& gpu : scan_pci_bus(files)) {
    const auto nameless = std::ranges::find_if(machine.gpus, [&](const Device& known) {
      return known.vendor == gpu.vendor && known.pci.empty();
    });
    // Where a driver's GPUs are unlisted or nameless, this may well be one of them.
    if (machine.driver(gpu.vendor).unlisted || nameless != machine.gpus.end() ||
        std::ranges::count(machine.gpus, gpu.pci, &Device::pci) > 0) {
      continue;
    }
    gpu.other_driver = driver_of(files, gpu.pci);
    // Containers mask the entries of the GPUs that they were not given.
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
