// The keeper's side.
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
  Connection channel;  ///< until it has been answered
  std::optional<ProcessWatch> rank{};
  bool answered = false;
};

void accept_clients(int listener, std::vector<Client>& clients) {
  while (Descriptor socket{::accept4(listener, nullptr, nullptr, SOCK_CLOEXEC)}) {
    Connection channel(std::move(socket));
    if (const auto peer = channel.peer(); peer && peer->uid == ::geteuid())
      clients.push_back({std::move(channel)});
  }
}

void serve_client(Client& client, MpsDaemon& daemon) {
  if (client.answered) return;
  if (const auto line = client.channel.receive())
    client.rank.emplace(parse_number(*line).value_or(0));
  const auto answer = client.rank ? daemon.answer() : std::nullopt;
  if (answer) client.channel.send(*answer);
  // A rank that has given up waiting goes on without MPS.
  if (!answer && client.channel.closed()) client.rank.reset();
  client.answered = answer || client.channel.closed();
  if (client.answered) client.channel = Connection();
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

void keep_mps() {
  detach("gpuseat-mps");
  const int listener = ::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) silence(descriptor);
  // The service is for all the ranks, and not for the one that happened to start it.
  ProcessBinding().bind_cpus(own_cpuset());
  // The name is held until the old server has let go of the GPUs.
  serve_ranks(listener);
  ::_exit(0);
}

}  // namespace gpuseat
