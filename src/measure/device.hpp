// A GPU runtime's memory, streams and events, with failures as errors that name the cause.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "vendor/transfers.hpp"

namespace gpuseat::bench {

using Bytes = std::span<unsigned char>;

/// Freed with its last copy.
struct Buffer {
  std::shared_ptr<unsigned char> start;
  std::size_t size = 0;

  [[nodiscard]] Bytes bytes() const { return {start.get(), size}; }
};

class GpuRuntime {
 public:
  using Stream = TransferApi::Handle;
  /// Queues one round of work on its stream.
  struct Lane {
    Stream stream;
    std::function<void()> queue;
  };

  /// Throws if the vendor has no such interface, or its library can't be loaded.
  explicit GpuRuntime(Vendor vendor);

  /// Throws unless the runtime finds the GPU where it is expected. An empty address is not checked.
  void select(int ordinal, std::string_view pci) const;
  /// Lets the selected GPU, `ordinal`, reach `peer`. Says whether it can.
  [[nodiscard]] bool connect(int ordinal, int peer) const;
  /// Over PCIe, CUDA allows a GPU only eight peers at once.
  void disconnect(int peer) const { check(api_.disable_peer(library_, peer), "end peer access"); }

  // These belong to the selected GPU.
  [[nodiscard]] std::size_t free_bytes() const;
  [[nodiscard]] Buffer device_buffer(std::size_t size) const;
  /// First touched by the calling thread, so that it lies on that thread's NUMA node.
  [[nodiscard]] Buffer pinned_buffer(std::size_t size) const;
  [[nodiscard]] Stream new_stream() const;

  void queue_copy(Stream stream, Bytes to, Bytes from) const;
  void finish(Stream stream) const;
  /// Seconds a round on each lane, by the device's own events. The lanes run at once, and so does
  /// `meanwhile`.
  [[nodiscard]] std::vector<double> time(const std::vector<Lane>& lanes, int warm_ups, int rounds,
                                         const std::function<void()>& meanwhile = {}) const;

  /// For the selected GPU.
  [[nodiscard]] TransferApi::Handle load_arithmetic() const;
  [[nodiscard]] arithmetic::Units units(int ordinal) const { return api_.units(library_, ordinal); }
  void queue_arithmetic(Stream stream, TransferApi::Handle kernel, unsigned blocks,
                        Bytes sums) const;

  [[nodiscard]] Library load_collectives() const { return api_.load_collectives(); }

 private:
  void check(unsigned code, std::string_view action) const;
  [[nodiscard]] TransferApi::Handle mark(Stream stream) const;

  const TransferApi& api_;
  Library library_;
};

/// Throws, naming what to install, if the library was not loaded.
void require_library(const Library& library, std::string_view title);

}  // namespace gpuseat::bench
