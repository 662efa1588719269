#include "discovery/flux_share.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <stdexcept>

#include "base/limits.hpp"
#include "launcher/flux.hpp"
#include "os/command.hpp"
#include "os/process.hpp"

namespace gpuseat {
namespace {

std::string run_flux(std::vector<std::string> words, const Environment& environment) {
  words.front() = find_program(words.front(), environment);
  if (words.front().empty()) throw std::runtime_error(flux::command_is_missing);
  const Outcome outcome = run_and_capture(words, environment);
  if (outcome.failure.empty()) return outcome.output;
  throw std::runtime_error(fmt::format("flux {} {} failed ({}) and printed {}", words.at(1),
                                       words.at(2), outcome.failure,
                                       excerpt(trim(outcome.output))));
}

void replace_text(const Descriptor& file, std::string_view text) {
  if (::ftruncate(file.get(), 0) == 0) write_all(file.get(), text);
}

/// Returns the description that another task has stored, or else asks Flux and stores its answer.
/// Without a shared file it does not ask, because every task would then do so.
std::string read_or_query(const std::string& folder, const Environment& environment) {
  const auto failure = [&](std::string why) {
    return flux::share_text({.failure = std::move(why)}, environment);
  };
  const auto folder_failure = [&](std::string_view why) {
    return failure(fmt::format("{} ({})", flux::folder_is_unusable, why));
  };
  if (folder.empty()) return folder_failure("FLUX_JOB_TMPDIR is not set");
  const Descriptor file(::open((folder + "/gpuseat-job").c_str(),
                               O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (!file || ::flock(file.get(), LOCK_EX) != 0) return folder_failure(error_text(errno));
  std::string text = read_to_end(file.get(), limits::kernel_file_bytes).text;
  if (!text.empty()) return text;
  // This helper is killed if Flux is late. The node's other tasks then find that failure in the
  // file, so they all decide alike and none of them asks again.
  replace_text(file, failure(flux::answer_is_late));
  const auto run = [&](const auto& words) { return run_flux(words, environment); };
  text = flux::share_text(flux::query_share(environment, run), environment);
  replace_text(file, text);
  return text;
}

}  // namespace

void add_flux_share(Helpers& helpers) {
  Environment& environment = helpers.environment;
  if (!flux::in_task(environment) || flux::node_share(environment)) return;
  std::string why = flux::answer_is_late;
  std::string text;
  try {
    const auto helper = helpers.start({"flux", flux::job_folder(environment)});
    helper->wait(helpers.until(40).deadline);
    if (const Message* answer = helper->find("share")) text = answer->text("text");
    if (helper->crash()) why = "gpuseat's helper ended with " + *helper->crash();
  } catch (const Error&) {
    why = "gpuseat's helper can't be started";
  }
  environment.set(flux::job_variable,
                  text.empty() ? flux::share_text({.failure = why}, environment) : text);
  // The later stages measure their parts of the deadline from now. The deadline itself stays.
  helpers.began = Clock::now();
}

void serve_flux_share(const std::string& folder, const Send& send) {
  send(Message{"share"}.set("text", read_or_query(folder, capture_environment())));
}

}  // namespace gpuseat
