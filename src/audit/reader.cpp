#include "audit/reader.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <future>

#include "launcher/scheduler.hpp"
#include "os/affinity.hpp"
#include "os/files.hpp"
#include "os/library.hpp"
#include "os/own_library.hpp"
#include "record/rules/splitter.hpp"
#include "record/simdjson/quick_reader.hpp"

namespace gpuseat {
namespace {

constexpr std::size_t batch_size = 250;

Record parse_quickly(std::string_view text) {
  static auto* const quick = [] {
    const Library module({own_library("record-reader-" GPUSEAT_VERSION ".so")});
    return module ? module.find<decltype(gpuseat_read_record)>("gpuseat_read_record") : nullptr;
  }();
  text = without_bom(text);
  Record record;
  if (quick == nullptr || !quick(text.data(), text.size(), &record)) return parse_record(text);
  check_record(record);
  return record;
}

Error unreadable_file(int error) {
  return {"bad-record"_code,
          error == EFBIG ? fmt::format("It is larger than {} MiB, and holds no record.",
                                       limits::record_bytes >> 20U)
                         : fmt::format("It can't be read: {}.", error_text(error)),
          "Check the file and its permissions."};
}

Record read_record_file(const std::string& path, std::size_t limit) {
  const FileText file = Files().read(path, limit);
  if (file.error != 0) throw unreadable_file(file.error);
  return parse_quickly(file.text);
}

void refuse_packed(std::string_view start) {
  if (const auto packing = packing_of(start); !packing.empty()) {
    throw Error("bad-record"_code, fmt::format("It is {}.", packing),
                "Unpack it, or pipe it in: zcat FILE | gpuseat audit -, or tar -xOf FILE | gpuseat "
                "audit -");
  }
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"))
    throw Error("bad-record"_code, "It is in UTF-16.",
                "Pipe it in: iconv -f UTF-16 FILE | gpuseat audit -");
}

void split_source(const RecordFile& source, RecordSplitter splitter) {
  const Descriptor file(source.path == "-" ? ::dup(STDIN_FILENO)
                                           : ::open(source.path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw unreadable_file(errno);
  std::string buffer(std::size_t{1} << 16U, '\0');
  for (bool first = true;; first = false) {
    const auto count = ::read(file.get(), buffer.data(), buffer.size());
    if (count < 0) throw unreadable_file(errno);
    if (count == 0) return splitter.finish();
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
    if (first) refuse_packed(bytes);
    splitter.feed(bytes);
  }
}

std::string name_of_source(const RecordFile& source) {
  return source.path == "-" ? "Standard input" : shell_word(source.path);
}

}  // namespace

struct RecordReader::Reading {
  std::size_t file = 0;
  std::size_t line = 0;  ///< 0 for a whole file
  std::string text{};
  std::optional<Record> record{};
  Finding fault{};
};

/// Parses batches on other threads, and hands them back in order on this one.
class RecordReader::Workers {
 public:
  using Parse = std::function<Record(const Reading&)>;
  using Take = std::function<void(const Reading&)>;

  Workers(Parse parse, Take take) : parse_(std::move(parse)), take_(std::move(take)) {}

  void add(Reading reading) {
    batch_.push_back(std::move(reading));
    if (batch_.size() == batch_size) start_batch();
    if (running_.size() > most_) end_batch();
  }
  void finish() {
    start_batch();
    while (!running_.empty()) end_batch();
  }

 private:
  void start_batch() {
    // Deferred, where a login node allows no more threads.
    running_.push_back(std::async(
        std::launch::async | std::launch::deferred,
        [this, batch = std::make_shared<std::vector<Reading>>(std::exchange(batch_, {}))] {
          for (Reading& reading : *batch) {
            try {
              reading.record = parse_(reading);
            } catch (const Error& error) {
              reading.fault = error.finding();
            }
          }
          return std::move(*batch);
        }));
  }
  void end_batch() {
    for (const Reading& reading : running_.front().get()) take_(reading);
    running_.pop_front();
  }

  Parse parse_;
  Take take_;
  std::size_t most_ = static_cast<std::size_t>(std::clamp(affinity_of(0).size(), 2, 8));
  std::vector<Reading> batch_;
  std::deque<std::future<std::vector<Reading>>> running_;
};

void RecordReader::add(const Reading& reading) {
  if (!reading.record) return;
  collector_.add(*reading.record, count_);
  if (++count_ % (2 * batch_size) == 0)
    progress_(reading.line == 0 ? fmt::format("Read {} of {} records", count_, sources_.size())
                                : fmt::format("Read {} records", count_));
  if (!keeps_) return;
  if (reading.line == 0) return places_.push_back({reading.file, 0});
  if (std::FILE* file = spool_ ? nullptr : std::tmpfile()) spool_.reset(file, std::fclose);
  if (const int error = spool_ ? write_all(::fileno(spool_.get()), reading.text) : errno;
      error != 0) {
    throw Error("bad-output"_code,
                fmt::format("--json can't keep the records in /tmp: {}.", error_text(error)),
                "Make room there, or use --csv.");
  }
  places_.push_back({spooled_, reading.text.size()});
  spooled_ += reading.text.size();
}

/// Gives the files that are something else.
std::vector<std::size_t> RecordReader::read_single_records() {
  constexpr std::size_t usual_bytes = std::size_t{1} << 17U;
  std::vector<std::size_t> others;
  Workers workers(
      [this](const Reading& reading) {
        return read_record_file(sources_[reading.file].path, usual_bytes);
      },
      [&](const Reading& reading) {
        reading.record ? add(reading) : others.push_back(reading.file);
      });
  for (std::size_t file = 0; file < sources_.size(); ++file) {
    sources_[file].regular ? workers.add({file}) : others.push_back(file);
  }
  workers.finish();
  return others;
}

void RecordReader::read_streams(const std::vector<std::size_t>& files) {
  Workers workers(
      [](const Reading& reading) {
        if (!reading.text.empty()) return parse_quickly(reading.text);
        throw Error("bad-record"_code, "It is cut short, or mixed with other output.",
                    fmt::format("Copy it again, or record the job again. Where ranks share one "
                                "log, have the launcher label their lines: {}",
                                scheduler.label_command));
      },
      [this](const Reading& reading) {
        if (reading.record) return add(reading);
        omissions_.push_back(
            left_out(fmt::format("{}: the record at line {}",
                                 name_of_source(sources_[reading.file]), reading.line),
                     reading.fault));
      });
  for (const std::size_t file : files) {
    const RecordFile& source = sources_[file];
    bool found = false;
    try {
      split_source(source, RecordSplitter([&](std::string text, std::size_t line) {
                     found = true;
                     workers.add({file, line, std::move(text)});
                   }));
      if (found || !source.required) continue;
      if (source.regular && lower(source.path).ends_with(".json"))
        read_record_file(source.path, limits::record_bytes);
      throw Error("bad-record"_code, "It holds no record.",
                  "Start the ranks with: gpuseat run --record - PROGRAM");
    } catch (const Error& error) {
      if (error.code() != "bad-record"_code) throw;
      omissions_.push_back(left_out(name_of_source(source), error.finding()));
    }
  }
  workers.finish();
}

AuditInput RecordReader::read(const std::vector<std::string>& operands) {
  sources_ = find_sources(operands, omissions_);
  read_streams(read_single_records());
  progress_("");
  if (count_ == 0 && !omissions_.empty()) throw Error(omissions_.front());
  if (count_ == 0) {
    throw usage_error(shell_word(operands.front()) + " holds no record.",
                      "Name the folder of: gpuseat run --record DIR, or gpuseat check DIR");
  }
  return {std::move(collector_).jobs(), count_, std::move(omissions_)};
}

Record RecordReader::load(std::size_t source) const {
  const auto [start, size] = places_.at(source);
  if (size == 0) return read_record_file(sources_[start].path, limits::record_bytes);
  std::string text(size, '\0');
  if (::pread(::fileno(spool_.get()), text.data(), size, static_cast<off_t>(start)) < 0)
    throw unreadable_file(errno);
  return parse_quickly(text);
}

}  // namespace gpuseat
