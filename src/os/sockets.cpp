#include "os/sockets.hpp"

#include <sys/un.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>

namespace gpuseat {
namespace {

Descriptor new_socket() {
  Descriptor socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (socket) return socket;
  throw Error("helper-failed"_code,
              fmt::format("A socket can't be created: {}.", error_text(errno)),
              "Raise the limit on open files (ulimit -n).");
}

/// Calls `call`, which is bind() or connect(), with the abstract socket address `name`. Returns
/// whether the call succeeded.
template <typename Call>
bool call_with_address(const Descriptor& socket, const std::string& name, Call call) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  const std::size_t length = name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address),
              static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)) == 0;
}

}  // namespace

std::vector<std::string> socket_names(const std::string& prefix) {
  const std::string table = Files().read("/proc/self/net/unix", limits::machine_file_bytes).text;
  const std::string start = " @" + prefix;
  std::vector<std::string> names;
  for (auto at = table.find(start); at != std::string::npos; at = table.find(start, at + 1))
    names.push_back(table.substr(at + 2, table.find('\n', at) - at - 2));
  // The kernel lists each accepted connection under its listener's name, so names can repeat.
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

Descriptor listen_on(const std::string& name) {
  Descriptor socket = new_socket();
  if (!call_with_address(socket, name, ::bind) || ::listen(socket.get(), SOMAXCONN) != 0)
    return Descriptor();
  return socket;
}

void wait_for_input(std::vector<pollfd> watched, Deadline deadline) {
  using namespace std::chrono_literals;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  ::poll(watched.data(), watched.size(),
         static_cast<int>(std::clamp<std::chrono::milliseconds>(left, 0ms, 1h).count()));
}

std::optional<Connection> Connection::connect(const std::string& name) {
  Descriptor socket = new_socket();
  if (call_with_address(socket, name, ::connect)) return Connection(std::move(socket));
  // Only ECONNREFUSED means that nobody listens. After another error, such as a full backlog, the
  // server exists, so the result is a Connection that never receives anything.
  return errno == ECONNREFUSED ? std::nullopt : std::optional(Connection());
}

std::optional<ucred> Connection::peer() const {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  if (::getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0)
    return std::nullopt;
  return credentials;
}

void Connection::send(std::string_view line, bool block) const {
  const std::string whole = std::string(line) + "\n";
  for (std::string_view rest = whole; !rest.empty();) {
    const auto sent =
        ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | (block ? 0 : MSG_DONTWAIT));
    if (sent < 0 && errno != EINTR) return;
    if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
  }
}

std::optional<std::string> Connection::receive(Deadline deadline) {
  for (std::size_t searched = 0;;) {
    if (const auto end = pending_.find('\n', searched); end != std::string::npos) {
      const std::string line = pending_.substr(0, end);
      pending_.erase(0, end + 1);
      return line;
    }
    searched = pending_.size();
    if (closed_ || !socket_ || searched > limits::machine_file_bytes) return std::nullopt;
    std::array<char, 4096> buffer;  // NOLINT(*-member-init): recv() fills the buffer.
    const auto count = ::recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
    if (count > 0) {
      pending_.append(buffer.data(), static_cast<std::size_t>(count));
    } else if (count == 0 || errno != EAGAIN) {
      closed_ = true;
    } else if (Clock::now() < deadline) {
      wait_for_input({{socket_.get(), POLLIN, 0}}, deadline);
    } else {
      return std::nullopt;
    }
  }
}

bool SocketServer::open(const std::string& name) {
  Descriptor socket = listen_on(name);
  if (!socket) return false;
  listeners_.push_back(std::move(socket));
  return true;
}

void SocketServer::serve(std::string_view answer) {
  for (Connection& client : clients_) {
    if (client.receive()) client.send(answer);
  }
  std::erase_if(clients_, [](const Connection& client) { return client.closed(); });
  // This cap keeps the server below the usual limit on open files. A client that is dropped because
  // of it just connects again.
  constexpr std::size_t max_clients = 512;
  for (const Descriptor& listener : listeners_) {
    while (Descriptor socket{::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
      if (clients_.size() == max_clients) clients_.pop_back();
      clients_.emplace_back(std::move(socket)).send(answer);
    }
  }
}

void SocketServer::broadcast(std::string_view answer) const {
  for (const Connection& client : clients_) client.send(answer);
}

bool SocketServer::has_client_of(const std::string& name) const {
  return std::ranges::any_of(clients_, [&](const Connection& client) {
    sockaddr_un address{};
    socklen_t size = sizeof address - 1;
    ::getsockname(client.descriptor(), reinterpret_cast<sockaddr*>(&address), &size);
    return name == &address.sun_path[1];
  });
}

void SocketServer::add_to(std::vector<pollfd>& watched) const {
  for (const Descriptor& listener : listeners_) watched.push_back({listener.get(), POLLIN, 0});
  for (const Connection& client : clients_) watched.push_back({client.descriptor(), POLLIN, 0});
}

std::string digest_of(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

std::string machine_socket_prefix(const Files& files) {
  const std::string root = files.root().empty() ? "/" : real_path(files.root());
  return "gpuseat/" + (root == "/" ? "node" : digest_of(root));
}

std::string private_socket_prefix(const std::string& lease) {
  return "gpuseat/" + digest_of(lease);
}

}  // namespace gpuseat
