/// @file
/// Declares lease(), which waits for free GPUs on a machine that several jobs share.
#pragma once

#include <cstdint>
#include <functional>
#include <gpuseat/options.hpp>
#include <gpuseat/seat.hpp>
#include <memory>

namespace gpuseat {

/// LeaseOptions states what lease() requests, and how long it waits.
struct LeaseOptions : Options {
  /// `gpus` is the number of GPUs to lease, which must be 1 or more. The default is 1.
  std::optional<int> gpus;
  /// `memory` is the number of bytes to reserve on each GPU, from 1 MiB to 1 TiB.
  /// Other jobs can lease the rest, and nothing enforces the size. The default is the whole GPU.
  std::optional<std::uint64_t> memory;
  /// `wait` limits the time in the queue, from zero to 365 days. The default is no limit.
  /// With zero, lease() succeeds only if the GPUs are free now.
  std::optional<std::chrono::milliseconds> wait;
  /// `note` is text that `gpuseat who` prints beside the lease, cut to 200 bytes.
  /// The default is no note.
  std::string note;
  /// `bind` states what lease() binds. The default is Bind::none, whatever `GPUSEAT_BIND` and the
  /// site's file say. The end of the lease restores the binding, as Lease::release() describes.
  std::optional<Bind> bind;
  /// `interrupted`, if it is set, is called ten times a second while lease() waits.
  /// If the function returns true, lease() throws the error `interrupted`.
  std::function<bool()> interrupted;
  /// `model` limits the lease to GPUs whose name holds this text, in any letter case.
  /// The default is any model. The GPUs of one lease are of one model where that is possible.
  std::string model{};
  /// `min_memory` limits the lease to GPUs with at least this many bytes of memory in all, with a
  /// GPU's size rounded up to whole GiB. Unlike `memory`, it shares nothing. The default is any
  /// size.
  std::optional<std::uint64_t> min_memory{};
  /// `time` limits how long the lease lasts. At the limit **this process and its descendants are
  /// ended**, by SIGTERM and then SIGHUP and SIGKILL, after a warning on standard error.
  /// The default is no limit, whatever `GPUSEAT_TIME` and the site's file say.
  std::optional<std::chrono::milliseconds> time{};
  /// `waiting`, if it is set, is called when lease() has to wait, and again when the reason
  /// changes. Its argument says why the call waits, and what would end the wait.
  std::function<void(const Finding&)> waiting{};
};

/// A Lease holds its GPUs until it is released or destroyed, or until the process ends.
class Lease {
 public:
  /// Constructs a lease that ends when `hold` is destroyed. Programs call lease() instead.
  Lease(Seat seat, std::shared_ptr<void> hold) : seat_(std::move(seat)), hold_(std::move(hold)) {}
  /// A lease cannot be copied.
  Lease(const Lease&) = delete;
  /// A lease cannot be copied.
  Lease& operator=(const Lease&) = delete;
  /// Takes over the GPUs of another lease, which then holds none.
  Lease(Lease&&) noexcept = default;
  /// Releases this lease's GPUs, takes over those of another lease, and returns this lease.
  Lease& operator=(Lease&&) noexcept = default;
  /// Releases the GPUs, as release() does.
  ~Lease() = default;

  /// Returns the leased GPUs and their CPUs.
  /// The process still sees its other GPUs, so select Seat::device, or the ordinal of each GPU.
  [[nodiscard]] const Seat& seat() const { return seat_; }
  /// Ends the lease, and restores the CPUs and the memory policy if lease() changed them.
  /// Each thread gets back the CPUs that it had before lease(), even if it has set others since.
  /// Leases may end in any order: the newest that is left stays in effect. Linux keeps a memory
  /// policy for each thread, so that policy is restored only on the thread that took the lease.
  /// In a forked child the call does nothing, because the lease belongs to the parent.
  /// A second call does nothing. Other jobs see a GPU as busy while this process has a context on
  /// it, even after the lease has ended.
  void release() { hold_.reset(); }

 private:
  Seat seat_;
  std::shared_ptr<void> hold_;
};

/// Waits in a queue until enough of the GPUs that this process sees are free, and returns a lease
/// on them. By default the call waits for one whole GPU, with no time limit, and binds nothing.
///
/// A lease is advisory, so it does not stop a program that takes no lease (docs/sharing.md).
/// Options::deadline does not limit the time in the queue; LeaseOptions::wait does.
/// @throws Error The code is `wait-over` if LeaseOptions::wait runs out, `interrupted` if
///   LeaseOptions::interrupted returns true, and `too-few-gpus` if the request can never be met.
///   If no GPU is usable, the code names the cause, such as `no-driver` or `mask-empty`.
[[nodiscard]] GPUSEAT_CPP_API Lease lease(const LeaseOptions& options = {});

}  // namespace gpuseat
