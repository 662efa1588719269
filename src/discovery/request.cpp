#include "discovery/request.hpp"

#include <algorithm>
#include <cerrno>

#include "os/process.hpp"
#include "os/timed_files.hpp"
#include "settings/site_file.hpp"

namespace gpuseat {
namespace {

SiteFile read_site_file(const Files& files, const Helpers& helpers) {
  const std::string named(helpers.environment.get("GPUSEAT_CONFIG"));
  const std::string path = named.empty() ? "/etc/gpuseat.conf" : named;
  // A file that is named may be on a network file system.
  const FileText file = named.empty() ? files.read(path, limits::site_file_bytes)
                                      : read_in_time({}, helpers, {path}).read(path);
  if (file.error == 0) return parse_site_file(file.text, shell_word(path), host_name());
  if (named.empty() && (file.error == ENOENT || file.error == ENOTDIR)) return {};
  if (file.error == ETIMEDOUT) {
    return {
        {},
        {{"config-late"_code, Severity::warning,
          fmt::format("The site's file {} was not read within a quarter of the deadline. This "
                      "process goes on without it, so its seat may not agree with other ranks'.",
                      shell_word(path)),
          "Keep the file on a local disk, or raise GPUSEAT_DEADLINE."}}};
  }
  return {{},
          {{"bad-config"_code, Severity::warning,
            fmt::format("The site's file {} can't be read: {}.", shell_word(path),
                        error_text(file.error)),
            named.empty() ? "Make it a file that every user can read."
                          : "Correct GPUSEAT_CONFIG, or unset it."}}};
}

}  // namespace

Request make_request(const Caller& caller, const Choices& choices, const CommandSettings& command,
                     Language language) {
  const Environment& environment = caller.environment;
  const Deadline began = Clock::now();
  const auto helpers_under = [&](const Settings& settings) {
    return Helpers{caller.helper, environment, settings.deadline, began};
  };
  const Files files{std::string(environment.get("GPUSEAT_SYSROOT"))};
  // The site's file can't set the deadline for reading itself.
  SiteFile site = read_site_file(
      files,
      helpers_under(resolve_settings(choices, environment, {}, {{Group::deadline}}, language))
          .until(25));
  if (std::ranges::count(command.groups, Group::sites_machine) == 0)
    std::erase_if(site.choices, [](const Choice& each) { return each.flag == "--machine"; });
  const Settings settings = resolve_settings(choices, environment, site, command, language);
  return {settings, helpers_under(settings), files};
}

}  // namespace gpuseat
