// Reads records from files, logs and pipes, on several threads.
#pragma once

#include <cstdio>
#include <functional>
#include <memory>

#include "audit/rules/audit.hpp"
#include "audit/sources.hpp"

namespace gpuseat {

class RecordReader {
 public:
  using Progress = std::function<void(std::string_view)>;

  /// With `keeps`, load() can give each record again.
  RecordReader(bool keeps, Progress progress) : keeps_(keeps), progress_(std::move(progress)) {}

  /// Throws if there is no record at all.
  AuditInput read(const std::vector<std::string>& operands);
  /// `source` is as in a JobRank.
  [[nodiscard]] Record load(std::size_t source) const;

 private:
  struct Reading;
  class Workers;
  /// A whole file, or a piece of the spool.
  struct Place {
    std::size_t start;  ///< the file's number, or the offset
    std::size_t size;   ///< 0 for a file
  };

  std::vector<std::size_t> read_single_records();
  void read_streams(const std::vector<std::size_t>& files);
  void add(const Reading& reading);

  bool keeps_;
  Progress progress_;
  std::vector<RecordFile> sources_;
  JobCollector collector_;
  Findings omissions_;
  std::size_t count_ = 0;
  std::vector<Place> places_;
  std::shared_ptr<std::FILE> spool_;  ///< the records that came from a stream
  std::size_t spooled_ = 0;
};

}  // namespace gpuseat
