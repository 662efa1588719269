// Linux's abstract sockets, in which leases are kept. Such a name has one owner at a time and ends
// with that process, and no user, umask or cleaner of /tmp can touch it.
#pragma once

#include <poll.h>
#include <sys/socket.h>

#include "os/subprocess.hpp"

namespace gpuseat {

/// Returns a 64-bit FNV-1a hash of `text` in hex. A socket's name has only 107 bytes, and every
/// build of gpuseat must compute the same name.
std::string digest_of(std::string_view text);
/// Returns the prefix of the socket names of this machine, or of the GPUSEAT_SYSROOT tree.
std::string machine_socket_prefix(const Files& files);
/// Returns a prefix of socket names that belongs to `lease` alone.
std::string private_socket_prefix(const std::string& lease);

/// The names that start with `prefix`, sorted. While others come and go, one may be missed.
std::vector<std::string> socket_names(const std::string& prefix);

/// Nothing if the name is taken. Throws if no socket can be made.
Descriptor listen_under(const std::string& name);

/// One end of a connection, on which lines go both ways.
class Connection {
 public:
  explicit Connection(Descriptor socket = Descriptor()) : socket_(std::move(socket)) {}
  /// Nothing if nobody listens under that name.
  static std::optional<Connection> connect(const std::string& name);

  [[nodiscard]] int descriptor() const { return socket_.get(); }
  /// The other end has gone.
  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] std::optional<ucred> peer() const;
  /// Unless it may `block`, what does not fit at once is lost.
  void send(std::string_view line, bool block = false) const;
  /// The next whole line, if one comes by then.
  std::optional<std::string> receive(Deadline deadline = {});

 private:
  Descriptor socket_;
  std::string pending_;
  bool closed_ = false;
};

/// Holds names, and answers whoever calls one. Callers stay connected, and so learn of its end.
class SocketServer {
 public:
  /// Says whether the name was free. Throws if no socket can be made.
  bool open(const std::string& name);
  /// Answers each new caller, and each line of an old one.
  void serve(std::string_view answer);
  /// Tells all that are connected.
  void broadcast(std::string_view answer) const;
  /// Whether anyone is connected who called that name.
  [[nodiscard]] bool has_client_of(const std::string& name) const;
  void add_to(std::vector<pollfd>& watched) const;

 private:
  // The names go first, so that a caller who sees the end finds them free.
  std::vector<Connection> clients_;
  std::vector<Descriptor> listeners_;
};

/// Until one of them is readable, or the deadline.
void wait_for_input(std::vector<pollfd> watched, Deadline deadline);

}  // namespace gpuseat
