// This file is the server side of the protocol in mps.hpp: the background process that runs the MPS
// daemon for the ranks of a node.
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "os/affinity.hpp"
#include "os/process.hpp"
#include "os/process_watch.hpp"
#include "os/sockets.hpp"
#include "seat/mps.hpp"
#include "seat/process_binding.hpp"
#include "vendor/mps_daemon.hpp"

namespace gpuseat {
namespace {

struct Client {
  /// `connection` stays open until the rank has received its reply or has disconnected.
  Connection connection;
  std::optional<ProcessWatch> rank{};
  bool answered = false;
};

void accept_clients(int listener, std::vector<Client>& clients) {
  while (Descriptor socket{::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)}) {
    Connection connection(std::move(socket));
    if (const auto peer = connection.peer(); peer && peer->uid == ::geteuid())
      clients.push_back({std::move(connection)});
  }
}

void serve_client(Client& client, MpsDaemon& daemon) {
  if (client.answered) return;
  if (const auto line = client.connection.receive())
    client.rank.emplace(parse_number(*line).value_or(0));
  const auto answer = client.rank ? daemon.answer() : std::nullopt;
  if (answer) client.connection.send(*answer);
  // A rank that disconnects before the reply runs without MPS, so its process is no longer watched.
  if (!answer && client.connection.closed()) client.rank.reset();
  client.answered = answer || client.connection.closed();
  if (client.answered) client.connection = Connection();
}

void serve_ranks(int listener) {
  MpsDaemon daemon(capture_environment());
  std::vector<Client> clients;
  for (;;) {
    accept_clients(listener, clients);
    for (Client& client : clients) serve_client(client, daemon);
    std::erase_if(clients, [](const Client& client) {
      return client.answered && (!client.rank || client.rank->has_ended());
    });
    if (clients.empty()) return;
    std::vector<pollfd> watched{{listener, POLLIN, 0}};
    Deadline next = Deadline::max();
    for (const Client& client : clients) {
      next = std::min(next, client.answered && client.rank
                                ? client.rank->add_to(watched)
                                : Clock::now() + std::chrono::milliseconds(2));
    }
    wait_for_input(watched, next);
  }
}

}  // namespace

void run_mps_keeper() {
  detach("gpuseat-mps");
  const int listener = ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
    redirect_to_null(descriptor);
  // The MPS service works for all the ranks, so it must not keep the CPU binding of the rank that
  // started it.
  ProcessBinding().bind_cpus(own_cpuset());
  // `listener` stays open until the MPS server has released the GPUs, so that no new service can
  // start under the same socket name before then.
  serve_ranks(listener);
  ::_exit(0);
}

}  // namespace gpuseat
