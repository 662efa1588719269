#include "lease/owner.hpp"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "os/process.hpp"

namespace gpuseat {

Owner::Owner(int pid, Channel control) : watch_(pid), control_(std::move(control)) {}

bool Owner::stopped() const {
  return read_process(watch_.process().pid).value_or(Ancestor()).stopped;
}

bool Owner::has_left() {
  // The end of the connection means nothing, since the program may close what it likes.
  released_ = released_ || control_.receive().has_value();
  return released_ || watch_.has_ended();
}

bool Owner::attend(Desk& desk, const std::string& answer, const std::vector<Channel>& channels,
                   Deadline deadline) {
  std::vector<pollfd> awaited;
  for (const Channel& channel : channels) awaited.push_back({channel.descriptor(), POLLIN, 0});
  while (!has_left()) {
    desk.serve(answer);
    if (Clock::now() >= deadline || ::poll(awaited.data(), awaited.size(), 0) > 0) return true;
    std::vector<pollfd> all = awaited;
    desk.add_to(all);
    if (!control_.closed()) all.push_back({control_.descriptor(), POLLIN, 0});
    const Deadline next_look = watch_.add_to(all);
    wait_for_input(all, std::min(deadline, next_look));
  }
  return false;
}

bool Owner::has_family() {
  std::erase_if(family_, [](const Ancestor& member) {
    const auto now = read_process(member.pid);
    return !now || now->ended || now->start_time != member.start_time;
  });
  return !family_.empty();
}

void Owner::signal(int number) {
  if (family_.empty()) family_.push_back(watch_.process());
  if (!has_family()) return;
  for (const Ancestor& child : read_descendants(watch_.process().pid)) {
    if (child.pid != ::getpid() && std::ranges::count(family_, child.pid, &Ancestor::pid) == 0)
      family_.push_back(child);
  }
  for (const Ancestor& member : family_) ::kill(member.pid, number);
}

}  // namespace gpuseat
