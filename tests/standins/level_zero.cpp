// This file is a mock driver that the real Level Zero loader loads through ZE_ENABLE_ALT_DRIVERS.
// Like a real driver, it applies ZE_AFFINITY_MASK itself.
#include <level_zero/ze_ddi.h>
#include <level_zero/zes_ddi.h>

#include <algorithm>
#include <array>
#include <deque>

#include "spec.hpp"

namespace {

struct Device {
  // `loader_space` reserves the start of the handle, where newer loaders store their tables.
  std::array<void*, 8> loader_space{};
  standin::Record card;
  int tile = -1;
  std::vector<Device*> tiles{};
};

Device* make_device(const standin::Record& card, int tile) {
  static std::deque<Device> all;
  return &all.emplace_back(Device{{}, card, tile});
}

std::vector<Device*> enumerate() {
  const bool flat = standin::variable("ZE_FLAT_DEVICE_HIERARCHY") != "COMPOSITE";
  const auto mask = standin::pieces(standin::variable("ZE_AFFINITY_MASK"), ',');
  const auto listed = [&](const std::string& entry) {
    return mask.empty() || std::ranges::count(mask, entry) > 0;
  };
  std::vector<Device*> devices;
  int cards = 0;
  int tiles = 0;
  for (const standin::Record& record : standin::records("intel")) {
    Device* card = make_device(record, -1);
    const std::string name = std::to_string(cards++);
    for (int tile = 0; tile < record.number("tiles"); ++tile) {
      const bool shown = flat ? listed(std::to_string(tiles++))
                              : listed(name) || listed(name + "." + std::to_string(tile));
      if (shown) card->tiles.push_back(make_device(record, tile));
    }
    if (flat || card->tiles.size() == 1) {
      devices.insert(devices.end(), card->tiles.begin(), card->tiles.end());
    } else if (!card->tiles.empty()) {
      devices.push_back(card);
    }
  }
  return devices;
}

const Device& device_of(void* handle) { return *static_cast<Device*>(handle); }

template <typename Handle, typename Item>
ze_result_t give_list(const std::vector<Item*>& items, uint32_t* count, Handle* handles) {
  *count = static_cast<uint32_t>(*count == 0 ? items.size()
                                             : std::min<std::size_t>(*count, items.size()));
  for (uint32_t i = 0; handles != nullptr && i < *count; ++i)
    handles[i] = reinterpret_cast<Handle>(items[i]);
  return ZE_RESULT_SUCCESS;
}

ze_result_t give_properties(ze_device_handle_t handle, ze_device_properties_t* properties) {
  const Device& device = device_of(handle);
  properties->type = ZE_DEVICE_TYPE_GPU;
  properties->subdeviceId = static_cast<uint32_t>(std::max(device.tile, 0));
  standin::give_uuid(device.card["uuid"], properties->uuid.id);
  properties->uuid.id[15] = static_cast<uint8_t>(device.tile + 1);
  standin::give(device.card["name"], properties->name, sizeof properties->name);
  return ZE_RESULT_SUCCESS;
}

}  // namespace

extern "C" {

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t /*version*/,
                                     ze_global_dditable_t* pDdiTable) {
  pDdiTable->pfnInit = [](ze_init_flags_t) {
    return static_cast<ze_result_t>(standin::start("level_zero"));
  };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t /*version*/,
                                     ze_driver_dditable_t* pDdiTable) {
  pDdiTable->pfnGet = [](uint32_t* count, ze_driver_handle_t* handles) {
    static Device driver;
    return give_list(std::vector{&driver}, count, handles);
  };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t /*version*/,
                                     ze_device_dditable_t* pDdiTable) {
  pDdiTable->pfnGet = [](ze_driver_handle_t, uint32_t* count, ze_device_handle_t* handles) {
    static const auto devices = enumerate();
    return give_list(devices, count, handles);
  };
  pDdiTable->pfnGetSubDevices = [](ze_device_handle_t card, uint32_t* count,
                                   ze_device_handle_t* handles) {
    return give_list(device_of(card).tiles, count, handles);
  };
  pDdiTable->pfnGetProperties = give_properties;
  pDdiTable->pfnPciGetPropertiesExt = [](ze_device_handle_t device, ze_pci_ext_properties_t* pci) {
    pci->address = {
        0,
        static_cast<uint32_t>(std::stoi(device_of(device).card["pci"].substr(5, 2), nullptr, 16)),
        0, 0};
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

// Each mock tile has one fabric port. The port links to the tile with the same number on the card
// whose PCI bus is in the "xe_peer" field.
ze_result_t zesGetFabricPortProcAddrTable(ze_api_version_t /*version*/,
                                          zes_fabric_port_dditable_t* pDdiTable) {
  pDdiTable->pfnGetProperties = [](zes_fabric_port_handle_t port,
                                   zes_fabric_port_properties_t* properties) {
    const Device& tile = device_of(port);
    properties->onSubdevice = 1;
    properties->subdeviceId = static_cast<uint32_t>(tile.tile);
    properties->portId = {
        static_cast<uint32_t>(std::stoi(tile.card["pci"].substr(5, 2), nullptr, 16)),
        properties->subdeviceId, 1};
    return ZE_RESULT_SUCCESS;
  };
  pDdiTable->pfnGetState = [](zes_fabric_port_handle_t port, zes_fabric_port_state_t* state) {
    const Device& tile = device_of(port);
    state->status = tile.card["xe_peer"].empty() ? ZES_FABRIC_PORT_STATUS_DISABLED
                                                 : ZES_FABRIC_PORT_STATUS_HEALTHY;
    state->remotePortId = {static_cast<uint32_t>(tile.card.number("xe_peer")),
                           static_cast<uint32_t>(tile.tile), 1};
    state->txSpeed = {40'000'000'000, 4};
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}

ze_result_t zesGetDeviceProcAddrTable(ze_api_version_t /*version*/,
                                      zes_device_dditable_t* pDdiTable) {
  pDdiTable->pfnEnumFabricPorts = [](zes_device_handle_t card, uint32_t* count,
                                     zes_fabric_port_handle_t* handles) {
    return give_list(device_of(card).tiles, count, handles);
  };
  pDdiTable->pfnGetProperties = [](zes_device_handle_t card, zes_device_properties_t* properties) {
    standin::give(device_of(card).card["serial"], properties->serialNumber,
                  sizeof properties->serialNumber);
    return ZE_RESULT_SUCCESS;
  };
  return ZE_RESULT_SUCCESS;
}
}
