// These functions put a timeout on files that can block forever: those that a GPU driver serves,
// and those on a network file system. A helper process does the I/O. A thread would not work,
// because a thread that is stuck in a driver prevents its process from calling exec or exiting.
#pragma once

#include "os/subprocess.hpp"

namespace gpuseat {

/// Reads `paths` before the deadline of `helpers`, and returns `files` with their contents cached.
/// Reading a file that missed the deadline then fails with ETIMEDOUT.
Files read_with_timeout(Files files, const Helpers& helpers, const std::vector<std::string>& paths);
/// Creates the parent folders of `path`, and writes the file atomically. Returns 0 on success,
/// ETIMEDOUT if the deadline of `helpers` passes first, and otherwise errno.
int write_with_timeout(const Helpers& helpers, const std::string& path, std::string_view text);

/// Runs in the helper process of read_with_timeout(), and sends the parent the contents of each
/// path.
void serve_reads(const std::vector<std::string>& paths, const Send& send);
/// Runs in the helper process of write_with_timeout(). Writes stdin to `path`, and sends errno or
/// 0.
void serve_write(const std::string& path, const Send& send);

}  // namespace gpuseat
