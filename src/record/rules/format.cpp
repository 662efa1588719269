#include "record/rules/format.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "model/names.hpp"

namespace gpuseat {
namespace {

Error damage(std::string_view why) {
  return {"bad-record"_code, std::string(why),
          "Copy it again from where it was written, or record the job again."};
}

void check_gpus(const std::vector<Gpu>& gpus) {
  if (std::ranges::count(gpus, "", &Gpu::id) > 0) throw damage("One of its GPUs has no id.");
}

Record read_stored_record(const ParsedJson& stored) {
  if (!stored.contains("host") || !stored.contains("visible"))
    throw damage("It is not a record of gpuseat's.");
  int schema = 1;
  read_json(stored.value("schema", ParsedJson()), "schema", 0, schema);
  if (schema > 1) throw Error("bad-record"_code, "It is from a newer gpuseat.", "Update gpuseat.");
  Record record;
  read_json(stored, "record", limits::record_list, record);
  check_record(record);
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

void check_record(const Record& record) {
  if (record.local_size > limits::local_ranks || record.local_rank >= limits::local_ranks)
    throw damage(fmt::format("Its node has more than {} ranks.", limits::local_ranks));
  for (const auto* gpus : {&record.gpus, &record.visible, &record.granted}) check_gpus(*gpus);
  for (const Measurement& result : record.results) {
    if (result.gpus.empty()) throw damage("One of its results names no GPU.");
    check_gpus(result.gpus);
  }
}

Json record_json(const Record& record) {
  Json json = json_of(record);
  json["host"] = record.host;  // schema 1 has text here, even where a machine file names no host
  // A benchmark's document lists results without their record, so each says whose it is.
  for (Json& result : json["results"]) {
    result["host"] = record.host;
    result["rank"] = json["rank"];
  }
  return json;
}

std::string record_text(const Record& record) {
  return document(record_json(record), record.findings);
}

std::string record_line(const Record& record) {
  Json whole{{"schema", 1}};
  whole.update(record_json(record));
  return json_text(whole) + "\n";
}

Record parse_record(std::string_view text) {
  if (trim(text).empty()) throw damage("It is empty.");
  check_bulk(text);
  try {
    return read_stored_record(ParsedJson::parse(text));
  } catch (const ParsedJson::parse_error& error) {
    throw damage(error.byte > text.size()
                     ? "It is cut short."
                     : fmt::format("It is not JSON in UTF-8, from byte {}.", error.byte));
  } catch (const ParsedJson::exception&) {
    throw damage("One of its values is of the wrong type.");
  } catch (const Error& error) {
    if (error.code() == "bad-record"_code) throw;
    throw damage(error.finding().message);
  }
}

}  // namespace gpuseat
