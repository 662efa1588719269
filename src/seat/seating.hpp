// `run`, `lease`, the benchmarks and the library all take a seat through the Seating class:
//
//   make_request -> Seating (scans the node) -> Peers (from one of their sources) -> Seating::take
#pragma once

#include "discovery/scan_node.hpp"
#include "placement/decide.hpp"
#include "seat/process_binding.hpp"

namespace gpuseat {

/// `plan` takes these settings in the command and in the library.
inline const CommandSettings plan_settings{
    {Group::plan, Group::machine, Group::sites_machine, Group::look, Group::deadline},
    {{"--serials", "yes"}}};

/// Returns a process's rank and launcher. `numbers` replaces --local-rank and --local-size. Throws
/// if the launcher's variables are malformed or incomplete.
Identity identify(const Environment& environment, int pid, const Settings& settings,
                  std::optional<LocalNumbers> numbers = {});

/// Works like identify(), but does not throw: it then returns the process as if it had no
/// launcher, together with the error as a warning.
std::pair<Identity, std::optional<Finding>> identify_or_leave_unnumbered(
    const Environment& environment, int pid, const Settings& settings);

/// GpuNeed says whether a rank can do without a GPU. `run` can start a program that has none.
enum class GpuNeed { required, as_settings_say };

/// A Seating finds one process's seat and applies it. Its caller chooses the peers in between,
/// because a lease waits for its GPUs at that point, and MPI ranks exchange their offers.
struct Seating {
  Request request;
  /// `purpose` is Purpose::exported_seat or Purpose::selected_seat.
  Purpose purpose;
  Identity self{};
  /// `survey` describes the node as it was before the seat's variables were exported.
  Scan scan = scan_node(request, purpose);

  /// Decides the seat, joins an MPS service if one was requested, binds the process through
  /// `binding`, and exports the variables of an exported seat. The result's only seat holds all the
  /// findings. Throws if there is no usable GPU or the settings cannot be met.
  Decision take(const Peers& peers, ProcessBinding& binding, GpuNeed need = GpuNeed::required);
};

/// Decides the seats of that many ranks on one node, and changes nothing. Returns the node too.
/// Throws if there is no usable GPU or the settings cannot be met.
std::pair<Scan, Plan> plan_node(const Request& request, int ranks);

}  // namespace gpuseat
