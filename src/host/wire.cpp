// The JSON that travels between a helper and its parent, and that snapshots store.
#include <nlohmann/json.hpp>

#include "host/machine_text.hpp"
#include "host/message.hpp"
#include "model/names.hpp"

namespace gpuseat {
namespace {

using Json = nlohmann::json;

std::string dump(const Json& json) {
  // ASCII only: hwloc drops other bytes from the XML that it writes.
  return json.dump(-1, ' ', true, Json::error_handler_t::replace);
}

// One list of fields serves both directions. The keys are the snapshot format: add, never change.
template <typename Field>
void fields(Partition& value, Field field) {
  field("kind", value.kind);
  field("index", value.index);
}
template <typename Field>
void fields(DeviceFile& value, Field field) {
  field("path", value.path);
  field("access", value.access);
  field("group", value.group);
  field("mode", value.mode);
}
template <typename Field>
void fields(Part& value, Field field) {
  field("index", value.index);
  field("key", value.key);
  field("uuid", value.uuid);
  field("name", value.name);
  field("memory_bytes", value.memory_bytes);
  field("gpu_instance", value.gpu_instance);
}
template <typename Field>
void fields(Device& value, Field field) {
  field("id", value.id);
  field("vendor", value.vendor);
  field("index", value.index);
  field("pci", value.pci);
  field("partition", value.partition);
  field("name", value.name);
  field("uuid", value.uuid);
  field("serial", value.serial);
  field("memory_bytes", value.memory_bytes);
  field("near_cpus", value.near_cpus);
  field("link_width", value.link_width);
  field("max_link_width", value.max_link_width);
  field("link_gigatransfers", value.link_gigatransfers);
  field("file", value.file);
  field("health", value.health);
  field("compute_mode", value.compute_mode);
  field("driver_order", value.driver_order);
  field("speed_rank", value.speed_rank);
  field("minor", value.minor);
  field("model_id", value.model_id);
  field("integrated", value.integrated);
  field("mig", value.mig);
  field("parts", value.parts);
  field("bridges", value.bridges);
}
template <typename Field>
void fields(Nic& value, Field field) {
  field("name", value.name);
  field("kind", value.kind);
  field("up", value.up);
  field("near_cpus", value.near_cpus);
  field("bridges", value.bridges);
}
template <typename Field>
void fields(NumaNode& value, Field field) {
  field("id", value.id);
  field("cpus", value.cpus);
}
template <typename Field>
void fields(Driver& value, Field field) {
  field("loaded", value.loaded);
  field("version", value.version);
  field("control_files", value.control_files);
  field("mps", value.mps);
  field("nvswitch", value.nvswitch);
  field("hierarchy", value.hierarchy);
}
template <typename Field>
void fields(Machine& value, Field field) {
  field("host", value.host);
  field("cpus", value.cpus);
  field("cores", value.cores);
  field("l3_caches", value.l3_caches);
  field("packages", value.packages);
  field("numa_nodes", value.numa_nodes);
  field("gpus", value.gpus);
  field("nics", value.nics);
  for (const Vendor vendor : vendors) field(name_of(vendor), value.driver(vendor));
}

template <typename Value>
concept Optional = requires(Value value) {
  value.has_value();
};
template <typename Value>
concept List = requires(Value value) {
  value.emplace_back();
};
template <typename Value>
concept Plain = std::is_arithmetic_v<Value> || std::is_same_v<Value, std::string>;

template <typename Value>
Json store(Value& value) {
  Json json;
  if constexpr (Plain<Value>) {
    json = value;
  } else if constexpr (std::is_enum_v<Value>) {
    json = name_of(value);
  } else if constexpr (std::is_same_v<Value, CpuSet>) {
    json = value.to_string();
  } else if constexpr (Optional<Value>) {
    if (value) json = store(*value);
  } else if constexpr (List<Value>) {
    for (auto& item : value) json.push_back(store(item));
  } else {
    fields(value, [&json](const char* key, auto& member) {
      if (Json stored = store(member); !stored.is_null()) json[key] = std::move(stored);
    });
  }
  return json;
}

template <typename Value>
void load(const Json& json, Value& value) {
  if constexpr (Plain<Value>) {
    json.get_to(value);
  } else if constexpr (std::is_enum_v<Value>) {
    value = parse_choice<Value>("A stored value", json.get<std::string>());
  } else if constexpr (std::is_same_v<Value, CpuSet>) {
    value = CpuSet::parse(json.get<std::string>());
  } else if constexpr (Optional<Value>) {
    load(json, value.emplace());
  } else if constexpr (List<Value>) {
    for (const Json& item : json.get_ref<const Json::array_t&>()) load(item, value.emplace_back());
  } else {
    fields(value, [&json](const char* key, auto& member) {
      if (json.contains(key) && !json[key].is_null()) load(json[key], member);
    });
  }
}

}  // namespace

std::string to_line(const Message& message) {
  Json json = message.fields;
  json["kind"] = message.kind;
  return dump(json) + "\n";
}

std::optional<Message> from_line(std::string_view line) {
  const Json json = Json::parse(line, nullptr, false);
  if (!json.is_object()) return std::nullopt;
  Message message;
  for (const auto& [key, value] : json.items()) {
    if (value.is_string()) message.fields[key] = value.get<std::string>();
  }
  message.kind = message.text("kind");
  return message;
}

std::string machine_to_text(Machine machine) { return dump(store(machine)); }

std::optional<Machine> machine_from_text(std::string_view text) {
  try {
    Machine machine;
    load(Json::parse(text), machine);
    return machine;
  } catch (const Json::exception&) {
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace gpuseat
