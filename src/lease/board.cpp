#include "lease/board.hpp"

#include <algorithm>

#include "os/process.hpp"

namespace gpuseat {
namespace {

/// Nothing if it has ended.
std::optional<Ticket> ask_for_ticket(Channel& channel, bool with_user) {
  const auto answer = channel.receive(Clock::now() + std::chrono::milliseconds(250));
  if (!answer && channel.closed()) return std::nullopt;
  Ticket ticket = ticket_in(answer);
  const auto peer = with_user ? channel.peer() : std::nullopt;
  ticket.user = peer ? user_name(peer->uid) : "";
  return ticket;
}

}  // namespace

std::string claim_prefix(const std::string& board, const std::string& unit) {
  return fmt::format("{}/gpu/{}/", board, digest_of(unit));
}

Ticket ticket_in(const std::optional<std::string>& answer) {
  Ticket ticket = answer ? from_text<Ticket>(*answer).value_or(Ticket()) : Ticket();
  for (std::string* text : {&ticket.note, &ticket.program})
    text->resize(std::min(text->size(), 3 * limits::note_bytes));
  return ticket;
}

std::vector<Ticket> leases_on(const Device& gpu, const std::string& board,
                              const std::vector<std::string>& names, std::vector<Channel>& calls,
                              bool with_users) {
  std::vector<Ticket> tickets;
  for (const std::string& unit : lease_units(gpu)) {
    const std::string prefix = claim_prefix(board, unit);
    const auto earlier = std::ssize(tickets);
    for (const std::string& name : names) {
      auto channel = name.starts_with(prefix) ? Channel::call(name) : std::nullopt;
      const auto ticket = channel ? ask_for_ticket(*channel, with_users) : std::nullopt;
      if (!channel || !ticket) continue;
      calls.push_back(std::move(*channel));
      // One lease may have all of a card's tiles.
      if (std::none_of(tickets.begin(), tickets.begin() + earlier, [&](const Ticket& each) {
            return each.pid == ticket->pid && each.since == ticket->since;
          }))
        tickets.push_back(*ticket);
    }
  }
  return tickets;
}

std::vector<Ticket> read_queue(const std::string& board) {
  std::vector<Ticket> tickets;
  for (const std::string& name : socket_names(queue_prefix(board))) {
    auto channel = Channel::call(name);
    if (const auto ticket = channel ? ask_for_ticket(*channel, true) : std::nullopt)
      tickets.push_back(*ticket);
  }
  return tickets;
}

}  // namespace gpuseat
