// This process and its relatives, from the real /proc.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/process.hpp"

namespace gpuseat {

Environment capture_environment();
std::string host_name();
/// Whether a fork of this process would be safe and quick.
bool is_small_and_single_threaded();

/// Nothing if the process is gone or unreadable.
std::optional<Ancestor> read_process(int pid);
std::optional<Environment> read_environment(int pid);
/// Nearest first.
std::vector<Ancestor> read_ancestors(int pid);
Daemon read_daemon(const Ancestor& ancestor);

std::vector<std::string> read_arguments(int pid);
/// Its children, theirs, and so on.
std::vector<Ancestor> read_descendants(int pid);
/// In milliseconds since 1970.
std::int64_t time_now();
std::int64_t time_of_start(const Ancestor& process);
/// The number, where it has no name.
std::string user_name(unsigned user);
/// Empty if the process can't be seen.
std::string user_of(int pid);
/// The last process of that name among the few that started just before `pid`.
std::optional<int> find_shortly_before(int pid, std::string_view name);

}  // namespace gpuseat
