#include "host/errand.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <forward_list>

#include "host/process.hpp"

namespace gpuseat {
namespace {

struct Kit {
  // NOLINTNEXTLINE(*-member-init): zeroing the stack would touch each of its pages
  Kit(std::function<bool()> question, int pipe) : ask(std::move(question)), output(pipe) {}

  std::function<bool()> ask;
  int output;
  alignas(64) std::array<char, std::size_t{64} << 10U> stack;
};

/// Never freed: a driver that was stuck may still write to the stack of a process that was killed.
Kit& new_kit(std::function<bool()> ask, int output) {
  static auto& kits = *new std::forward_list<Kit>;
  return kits.emplace_front(std::move(ask), output);
}

int run_errand(void* argument) {
  const Kit& kit = *static_cast<Kit*>(argument);
  return kit.ask() ? write_all(kit.output, "y") : 0;
}

}  // namespace

Errand::Errand(std::function<bool()> ask) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return;
  reply_ = Descriptor(ends[0]);
  const Descriptor input(ends[1]);
  Kit& kit = new_kit(std::move(ask), input.get());
  const pid_t child = ::vfork();  // NOLINT(*vfork)
  if (child == 0) {
    ::setpgid(0, 0);
    ::clone(run_errand, std::to_address(kit.stack.end()), CLONE_VM | SIGCHLD, &kit);
    ::_exit(0);
  }
  child_ = child;
}

Errand::~Errand() {
  if (child_ < 0) return;
  ::kill(-child_, SIGKILL);
  ::waitpid(child_, nullptr, 0);
  // A container's first process, or a subreaper, has now adopted the grandchild.
  reap(-child_, std::chrono::milliseconds(200));
}

bool Errand::says_yes(std::chrono::milliseconds patience) const {
  pollfd readable{reply_.get(), POLLIN, 0};
  return child_ > 0 && ::poll(&readable, 1, static_cast<int>(patience.count())) > 0 &&
         (readable.revents & POLLIN) != 0;
}

}  // namespace gpuseat
