#include "record/rules/nccl_run.hpp"

#include <algorithm>

#include "base/limits.hpp"
#include "model/catalogue.hpp"
#include "model/json.hpp"
#include "record/rules/secrets.hpp"

namespace gpuseat {
namespace {

Error bad_nccl_run(std::string why) {
  return {"bad-record"_code, std::move(why),
          "Copy the file again from where nccl-tests wrote it, or run the test again."};
}

Error oversized_nccl_run() {
  return {"bad-record"_code,
          fmt::format("The JSON of nccl-tests has more than {} MiB, or {} values or ranks.",
                      limits::record_bytes >> 20U, limits::record_values),
          "Run the test with fewer sizes, or without the times of each iteration."};
}

/// Returns the length of the token that starts `text`: a whole string, a word, or one other byte.
std::size_t json_token_size(std::string_view text) {
  if (text.front() != '"') return std::max<std::size_t>(1, text.find_first_of("\"{}[],: \t\r\n"));
  std::size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

/// Turns the text of nccl-tests into valid JSON, in three ways. It replaces printf's bare `inf`
/// with null. It ends a text that is cut short after the last complete list or object. It also
/// replaces the times of single iterations, which can number millions, with null.
std::string repaired_json(std::string_view text) {
  // Only the lists of single iterations' times are nested deeper than this.
  constexpr std::size_t deepest = 4;
  std::string json;
  std::string closers;
  std::size_t complete_size = 0;
  std::string complete_closers;
  std::size_t values = 0;
  while (!text.empty()) {
    const std::string_view token = text.substr(0, json_token_size(text));
    text.remove_prefix(token.size());
    const bool opens = token == "{" || token == "[";
    if (opens) closers += token == "{" ? '}' : ']';
    const bool kept = closers.size() <= deepest;
    if (kept) json += token == "inf" || token == "-inf" ? "null" : token;
    if (opens && closers.size() == deepest + 1) json += "null";
    if (kept && (opens || token == ",") && ++values > limits::record_values)
      throw oversized_nccl_run();
    if ((token != "}" && token != "]") || closers.empty()) continue;
    closers.pop_back();
    if (!kept) continue;
    complete_size = json.size();
    complete_closers.assign(closers.rbegin(), closers.rend());
  }
  if (complete_size == 0) throw bad_nccl_run("The JSON of nccl-tests is cut short.");
  json.resize(complete_size);
  return json + complete_closers;
}

/// Reads `object[key]` into `value`, which stays unchanged if the key is absent or null.
template <typename Value>
void read_member(const ParsedJson& object, const char* key, Value& value) {
  if (const auto found = object.find(key); found != object.end()) read_json(*found, key, 0, value);
}

/// Returns the entries of the list `object[key]`, or none if the key is absent or null.
ParsedJson::array_t list_member(const ParsedJson& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? ParsedJson::array_t()
                                                   : found->get<ParsedJson::array_t>();
}

/// Returns the number `object[key]`. nccl-tests writes the string "nan" for an undefined figure.
std::optional<double> figure_member(const ParsedJson& object, const char* key) {
  std::optional<double> figure;
  if (const auto found = object.find(key); found != object.end() && *found != "nan")
    read_json(*found, key, 0, figure);
  return figure;
}

NcclTiming read_timing(const ParsedJson& result, const char* key, NcclRun& run) {
  const ParsedJson timing = result.value(key, ParsedJson());
  const bool cpu_time = timing.contains("cpu_time");
  run.cpu_time = run.cpu_time || cpu_time;
  return {figure_member(timing, cpu_time ? "cpu_time" : "time"), figure_member(timing, "alg_bw"),
          figure_member(timing, "bus_bw"), figure_member(timing, "nwrong")};
}

void read_nccl_results(const ParsedJson& stored, NcclRun& run) {
  for (const ParsedJson& row : list_member(stored, "results")) {
    // A run that fails in the middle of a size leaves that size without a measurement.
    if (!row.contains("out_of_place") && !row.contains("in_place")) continue;
    NcclResult& result = run.results.emplace_back();
    read_member(row, "size", result.bytes);
    read_member(row, "type", result.type);
    read_member(row, "redop", result.operation);
    // nccl-tests writes the root as a padded string, which is "    -1" if there is no root.
    std::string root;
    read_member(row, "root", root);
    if (const auto rank = parse_number(trim(root)); rank >= 0) result.root = rank;
    result.out_of_place = read_timing(row, "out_of_place", run);
    result.in_place = read_timing(row, "in_place", run);
  }
}

void read_nccl_processes(const ParsedJson& config, NcclRun& run) {
  std::uint16_t threads = 1;
  std::uint16_t gpus = 1;
  read_member(config, "nthreads", threads);
  read_member(config, "ngpus", gpus);
  const std::size_t ranks = std::size_t{threads} * gpus;
  if (ranks == 0 || ranks > limits::gpus)
    throw bad_nccl_run(fmt::format("The JSON of nccl-tests gives a process {} GPUs.", ranks));
  run.ranks_per_process = static_cast<int>(ranks);
  for (const ParsedJson& device : list_member(config, "devices")) {
    NcclProcess& process = run.processes.emplace_back();
    if (run.processes.size() * ranks > limits::record_values) throw oversized_nccl_run();
    read_member(device, "rank", process.rank);
    read_member(device, "hostname", process.host);
    read_member(device, "pid", process.pid);
    read_member(device, "device", process.ordinal);
    read_member(device, "device_hex", process.pci);
    read_member(device, "device_info", process.gpu_name);
    read_member(device, "serial", process.serial);
    read_member(device, "uuid", process.uuid);
  }
}

void read_nccl_summary(const ParsedJson& stored, NcclRun& run) {
  read_member(stored.value("out_of_bounds", ParsedJson()), "count", run.failed_checks);
  // nccl-tests misspells both of the average's keys before its release 2.17.9.
  for (const std::string word : {"bandwidth", "bandwidith"}) {
    const auto average = stored.find("average_bus_" + word);
    if (average == stored.end()) continue;
    run.finished = true;
    run.average_bus_gb_per_s = figure_member(*average, word.c_str());
    run.too_slow = average->value("okay", "") == "false";
  }
  const auto errors = list_member(stored, "errors");
  if (!errors.empty()) run.last_error = without_secrets(trim(errors.back().get<std::string>()));
}

/// Formats the number of ncclGetVersion(), which has had five digits since NCCL 2.9 (nccl.h, 2.28).
std::string nccl_version_text(int code) {
  const int major_unit = code < 10'000 ? 1'000 : 10'000;
  return fmt::format("{}.{}.{}", code / major_unit, code % major_unit / 100, code % 100);
}

NcclRun read_nccl_run(const ParsedJson& stored) {
  NcclRun run;
  if (const auto arguments = list_member(stored, "args"); !arguments.empty()) {
    const auto path = arguments.front().get<std::string>();
    run.program = file_name_of(path);
  }
  read_member(stored, "start_time", run.start_time);
  std::optional<int> version;
  read_member(stored, "nccl_version", version);
  if (version) run.nccl_version = nccl_version_text(*version);
  read_nccl_processes(stored.value("config", ParsedJson()), run);
  read_nccl_results(stored, run);
  read_nccl_summary(stored, run);
  return run;
}

}  // namespace

NcclRun parse_nccl_run(std::string_view text) {
  if (text.size() > limits::record_bytes) throw oversized_nccl_run();
  try {
    return read_nccl_run(ParsedJson::parse(repaired_json(text)));
  } catch (const ParsedJson::parse_error&) {
    throw bad_nccl_run("The JSON of nccl-tests is damaged, or mixed with other output.");
  } catch (const ParsedJson::exception&) {
    throw bad_nccl_run("A value in the JSON of nccl-tests has the wrong type.");
  } catch (const Error& error) {
    if (error.code() == "bad-record"_code) throw;
    throw bad_nccl_run("In the JSON of nccl-tests, " + error.finding().message);
  }
}

}  // namespace gpuseat
