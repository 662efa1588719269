// Files that can block for good: those that a GPU's driver serves, and those on a network file
// system. A helper process does the I/O. A thread would not do, since one that is stuck in a driver
// keeps its process from exec and from exit.
#pragma once

#include "os/subprocess.hpp"

namespace gpuseat {

/// Gives `files` with these already read. One that was not read in time has the error ETIMEDOUT.
Files read_in_time(Files files, const Helpers& helpers, const std::vector<std::string>& paths);
/// As write_whole_file(), and makes the folder. Gives errno, which is ETIMEDOUT if it was late, or
/// 0.
int write_in_time(const Helpers& helpers, const std::string& path, std::string_view text);

// The helper's half of each.
void serve_reads(const std::vector<std::string>& paths, const Send& send);
void serve_write(const std::string& path, const Send& send);

}  // namespace gpuseat
