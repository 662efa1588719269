#include "discovery/request.hpp"

#include <algorithm>
#include <cerrno>

#include "discovery/flux_share.hpp"
#include "os/process.hpp"
#include "os/timed_files.hpp"
#include "settings/site_file.hpp"

namespace gpuseat {
namespace {

SiteFile read_site_file(const Files& files, const Helpers& helpers) {
  const std::string named(helpers.environment.get("GPUSEAT_CONFIG"));
  const std::string path = named.empty() ? "/etc/gpuseat.conf" : named;
  // A file that GPUSEAT_CONFIG names may be on a network file system, which can hang, so it is read
  // under a deadline.
  const FileText file = named.empty() ? files.read(path, limits::site_file_bytes)
                                      : read_with_timeout({}, helpers, {path}).read(path);
  if (file.error == 0) return parse_site_file(file.text, shell_quote(path), host_name());
  if (named.empty() && (file.error == ENOENT || file.error == ENOTDIR)) return {};
  const auto unread = [&](const char* code, const std::string& fault, const char* fix) {
    const std::string message = fmt::format("The site's file {} {}.", shell_quote(path), fault);
    return SiteFile{{}, {{code, Severity::warning, message, fix}}};
  };
  if (file.error == ETIMEDOUT) {
    return unread("config-late"_code,
                  "was not read within a quarter of the deadline. GPUs and CPUs that are chosen "
                  "without its settings may conflict with those of other ranks",
                  "Keep the file on a local disk, or raise GPUSEAT_DEADLINE.");
  }
  return unread("bad-config"_code, "can't be read: " + error_text(file.error),
                named.empty() ? "Make the file readable by every user."
                              : "Correct GPUSEAT_CONFIG, or unset it.");
}

}  // namespace

Request make_request(const Caller& caller, const Choices& choices, const CommandSettings& command,
                     Language language) {
  const Environment& environment = caller.environment;
  const Deadline began = Clock::now();
  const auto helpers_under = [&](const Settings& settings) {
    Helpers helpers{caller.helper, environment, settings.deadline, began};
    helpers.missing = caller.helper_missing;
    return helpers;
  };
  const Files files{std::string(environment.get("GPUSEAT_SYSROOT"))};
  // The deadline for reading the site's configuration file is resolved without that file's
  // settings. The read may take a quarter of the time allowed.
  SiteFile site = read_site_file(
      files,
      helpers_under(resolve_settings(choices, environment, {}, {{Group::deadline}}, language))
          .until(25));
  if (std::ranges::count(command.groups, Group::site_machine) == 0)
    std::erase_if(site.choices, [](const Choice& each) { return each.flag == "--machine"; });
  const Settings settings = resolve_settings(choices, environment, site, command, language);
  Helpers helpers = helpers_under(settings);
  add_flux_share(helpers);
  return {settings, std::move(helpers), files};
}

}  // namespace gpuseat
