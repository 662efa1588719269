// These are wrappers for Linux's abstract Unix sockets, whose names gpuseat uses as locks for GPU
// leases. Such a name has one owner at a time, and is freed when its owner exits. It is not a file,
// so no other user, umask or /tmp cleaner can affect it.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include "os/subprocess.hpp"

namespace gpuseat {

/// Returns a 64-bit FNV-1a hash of `text` in hex, for use in a socket's name. Such a name has only
/// 107 bytes, and every build of gpuseat must compute the same one.
std::string digest_of(std::string_view text);
/// Returns the prefix of gpuseat's machine-wide socket names. If `files` reads a copy of a machine
/// (GPUSEAT_SYSROOT), that copy gets a prefix of its own.
std::string machine_socket_prefix(const Files& files);
/// Returns a prefix for socket names that is unique to the text `lease`.
std::string private_socket_prefix(const std::string& lease);

/// Returns the sorted names of the abstract sockets that start with `prefix`. The list may miss a
/// name if other sockets are opened or closed during the call.
std::vector<std::string> socket_names(const std::string& prefix);

/// Returns a socket that listens on the abstract name `name`, or an invalid Descriptor if the name
/// is taken. Throws if no socket can be created.
Descriptor listen_on(const std::string& name);

/// A Connection is one end of a socket connection, and sends and receives lines of text.
class Connection {
 public:
  explicit Connection(Descriptor socket = Descriptor()) : socket_(std::move(socket)) {}
  /// Connects to the abstract socket `name`. Returns nullopt if no process listens on it.
  static std::optional<Connection> connect(const std::string& name);

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  /// Returns whether receive() has found that the other end closed the connection.
  [[nodiscard]] bool closed() const { return closed_; }
  /// Returns the pid, user and group of the process at the other end, or nullopt on failure.
  [[nodiscard]] std::optional<ucred> peer() const;
  /// Sends `line` and a newline. If `block` is false, bytes that do not fit in the socket's buffer
  /// are dropped.
  void send(std::string_view line, bool block = false) const;
  /// Returns the next complete line, or nullopt if none arrives by `deadline`. By default the call
  /// does not wait.
  std::optional<std::string> receive(Deadline deadline = {});

 private:
  Descriptor socket_;
  std::string pending_;
  bool closed_ = false;
};

/// A SocketServer listens on abstract socket names, and sends a line of text to each client that
/// connects. Clients stay connected, so they notice when the server goes away.
class SocketServer {
 public:
  /// Starts listening on `name`. Returns false if it is taken. Throws if no socket can be created.
  bool open(const std::string& name);
  /// Accepts waiting clients, and sends `answer` to each new client and to each existing client
  /// that has sent a line. Does not block.
  void serve(std::string_view answer);
  /// Sends `answer` to every connected client.
  void broadcast(std::string_view answer) const;
  /// Returns whether any current client connected through the socket name `name`.
  [[nodiscard]] bool has_client_of(const std::string& name) const;
  /// Adds the server's listening sockets and client connections to the poll() list `watched`.
  void add_to(std::vector<pollfd>& watched) const;

 private:
  // `listeners_` is declared last so that it is destroyed first. A client that sees its connection
  // close then finds the server's names already free.
  std::vector<Connection> clients_;
  std::vector<Descriptor> listeners_;
};

/// Blocks until a descriptor in `watched` is readable or `deadline` passes. A signal ends the wait
/// early, and it never lasts more than an hour.
void wait_for_input(std::vector<pollfd> watched, Deadline deadline);

}  // namespace gpuseat
