// A record as JSON, both ways. Every later release reads this format: add keys, and never change
// one.
#include "record/format.hpp"

#include <cmath>

#include "model/limits.hpp"
#include "model/names.hpp"

namespace gpuseat {
namespace {

using Stored = nlohmann::json;

Error damage(std::string_view why) {
  return {"bad-record", std::string(why), "Delete the file, or record the job again."};
}

/// Leaves `value` as it is if the key is absent or null.
template <typename Value>
void take(const Stored& object, const char* key, Value& value) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return;
  if constexpr (std::is_same_v<Value, CpuSet>) {
    value = CpuSet::parse(found->get<std::string>());
  } else if constexpr (std::is_enum_v<Value>) {
    value = parse_choice<Value>(key, found->get<std::string>());
  } else if constexpr (std::is_same_v<Value, std::string>) {
    value = found->is_number() ? found->dump() : found->get<std::string>();
  } else if constexpr (std::is_same_v<Value, double> || std::is_same_v<Value, bool>) {
    found->get_to(value);
  } else if constexpr (std::is_integral_v<Value>) {
    if (!found->is_number_unsigned() || !std::in_range<Value>(found->get<std::uint64_t>())) {
      throw damage(fmt::format("Its \"{}\" is not a whole number in range.", key));
    }
    found->get_to(value);
  } else {
    take(object, key, value.emplace());
  }
}

/// `read` makes an item of each element.
template <typename Item, typename Read>
void take_list(const Stored& object, const char* key, std::vector<Item>& items, Read read) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null()) return;
  if (found->size() > limits::record_list)
    throw damage(fmt::format("Its \"{}\" has more than {} entries.", key, limits::record_list));
  for (const Stored& element : found->get_ref<const Stored::array_t&>())
    items.push_back(read(element));
}

Gpu read_stored_gpu(const Stored& stored) {
  Gpu gpu;
  take(stored, "id", gpu.id);
  if (gpu.id.empty()) throw damage("One of its GPUs has no id.");
  take(stored, "vendor", gpu.vendor);
  take(stored, "index", gpu.index);
  take(stored, "ordinal", gpu.ordinal);
  take(stored, "pci", gpu.pci);
  if (const auto found = stored.find("partition"); found != stored.end() && !found->is_null()) {
    take(*found, "kind", gpu.partition.emplace().kind);
    take(*found, "index", gpu.partition->index);
  }
  take(stored, "name", gpu.name);
  take(stored, "uuid", gpu.uuid);
  take(stored, "serial", gpu.serial);
  take(stored, "memory_bytes", gpu.memory_bytes);
  take(stored, "numa", gpu.numa);
  take(stored, "near_cpus", gpu.near_cpus);
  take(stored, "nic", gpu.nic);
  take(stored, "link_width", gpu.link_width);
  take(stored, "max_link_width", gpu.max_link_width);
  take(stored, "hidden_by", gpu.hidden_by);
  return gpu;
}

Measurement read_stored_result(const Stored& stored) {
  Measurement result;
  take(stored, "test", result.test);
  take_list(stored, "gpus", result.gpus, read_stored_gpu);
  if (result.gpus.empty()) throw damage("One of its results names no GPU.");
  take(stored, "bytes", result.bytes);
  take(stored, "gb_per_s", result.gb_per_s);
  take(stored, "verified", result.verified);
  take(stored, "link_limit_gb_per_s", result.link_limit_gb_per_s);
  take(stored, "link", result.link);
  return result;
}

Finding read_stored_finding(const Stored& stored) {
  Finding finding;
  take(stored, "code", finding.code);
  take(stored, "severity", finding.severity);
  take(stored, "message", finding.message);
  take(stored, "fix", finding.fix);
  take(stored, "evidence", finding.evidence);
  return finding;
}

Record read_stored_record(const Stored& stored) {
  if (!stored.contains("host") || !stored.contains("visible"))
    throw damage("It is not a record of gpuseat's.");
  int schema = 1;
  take(stored, "schema", schema);
  if (schema > 1) throw Error("bad-record", "It is from a newer gpuseat.", "Update gpuseat.");
  Record record;
  for (auto [key, text] : {std::pair{"job", &record.job},
                           {"step", &record.step},
                           {"launch", &record.launch},
                           {"launcher", &record.launcher},
                           {"host", &record.host},
                           {"program", &record.program},
                           {"driver_version", &record.driver_version},
                           {"memory_policy", &record.memory_policy}}) {
    take(stored, key, *text);
  }
  for (auto [key, number] : {std::pair{"rank", &record.rank},
                             {"size", &record.size},
                             {"local_rank", &record.local_rank},
                             {"local_size", &record.local_size},
                             {"pid", &record.pid}}) {
    take(stored, key, *number);
  }
  if (record.local_size > limits::local_ranks || record.local_rank >= limits::local_ranks)
    throw damage(fmt::format("Its node has more than {} ranks.", limits::local_ranks));
  take(stored, "time", record.time);
  take(stored, "seated", record.seated);
  take(stored, "cpus", record.cpus);
  take(stored, "cores", record.cores);
  take_list(stored, "gpus", record.gpus, read_stored_gpu);
  take_list(stored, "visible", record.visible, read_stored_gpu);
  take_list(stored, "granted", record.granted, read_stored_gpu);
  const auto as_text = [](const Stored& element) { return element.get<std::string>(); };
  take_list(stored, "barred", record.barred, as_text);
  take_list(stored, "stray", record.stray, as_text);
  take_list(stored, "numa", record.numa, [](const Stored& element) {
    int node = 0;
    take({{"numa", element}}, "numa", node);
    return node;
  });
  take_list(stored, "results", record.results, read_stored_result);
  take_list(stored, "findings", record.findings, read_stored_finding);
  if (const auto env = stored.find("env"); env != stored.end() && env->is_object()) {
    for (const auto& [name, value] : env->items()) record.env[name] = as_text(value);
  }
  return record;
}

/// Looks before the parser builds anything: a few megabytes of "[[[[" or "0,0," would take
/// gigabytes.
void check_bulk(std::string_view text) {
  int depth = 0;
  std::size_t values = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (byte == '\\') ++at;
    if (byte == '"') in_string = !in_string;
    if (in_string) continue;
    if (byte == ']' || byte == '}') --depth;
    if ((byte == '[' || byte == '{') && ++depth > limits::nesting)
      throw damage(fmt::format("It nests deeper than {} levels.", limits::nesting));
    if ((byte == ',' || byte == '[' || byte == '{') && ++values > limits::record_values) {
      throw damage(fmt::format("It holds more than {} values.", limits::record_values));
    }
  }
}

}  // namespace

Json results_json(const Record& record) {
  Json list = Json::array();
  for (const Measurement& result : record.results) {
    // The library writes inf and NaN as null.
    list.push_back({{"test", result.test},
                    {"host", record.host},
                    {"rank", or_null(record.rank)},
                    {"gpus", gpus_json(result.gpus)},
                    {"bytes", result.bytes},
                    {"gb_per_s", or_null(result.gb_per_s)},
                    {"verified", or_null(result.verified)},
                    {"link_limit_gb_per_s", or_null(result.link_limit_gb_per_s)},
                    {"link", or_null(result.link)}});
  }
  return list;
}

Json record_json(const Record& record) {
  Json env = Json::object();
  for (const auto& [name, value] : record.env) env[name] = value;
  return {{"job", or_null(record.job)},
          {"step", or_null(record.step)},
          {"launch", or_null(record.launch)},
          {"launcher", or_null(record.launcher)},
          {"rank", or_null(record.rank)},
          {"size", or_null(record.size)},
          {"local_rank", or_null(record.local_rank)},
          {"local_size", or_null(record.local_size)},
          {"host", record.host},
          {"pid", or_null(record.pid)},
          {"program", or_null(record.program)},
          {"time", or_null(record.time)},
          {"seated", record.seated},
          {"gpus", gpus_json(record.gpus)},
          {"visible", gpus_json(record.visible)},
          {"granted", gpus_json(record.granted)},
          {"barred", record.barred},
          {"stray", record.stray},
          {"driver_version", or_null(record.driver_version)},
          {"cpus", or_null(record.cpus.to_string())},
          {"cores", or_null(record.cores.to_string())},
          {"numa", record.numa},
          {"memory_policy", or_null(record.memory_policy)},
          {"env", env},
          {"results", results_json(record)}};
}

std::string record_text(const Record& record) {
  return document(record_json(record), record.findings);
}

Record parse_record(std::string_view text) {
  if (trim(text).empty()) throw damage("It is empty.");
  check_bulk(text);
  try {
    return read_stored_record(Stored::parse(text));
  } catch (const Stored::parse_error& error) {
    throw damage(error.byte > text.size()
                     ? "It is cut short."
                     : fmt::format("It is not JSON in UTF-8, from byte {}.", error.byte));
  } catch (const Stored::exception&) {
    throw damage("One of its values is of the wrong type.");
  } catch (const Error& error) {
    if (error.code() == "bad-record") throw;
    throw damage(error.finding().message);
  }
}

}  // namespace gpuseat
