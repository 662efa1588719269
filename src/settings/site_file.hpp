// The site's file holds an administrator's default settings. docs/settings.md defines its format.
#pragma once

#include "settings/settings.hpp"

namespace gpuseat {

/// Parses the text of the administrator's file of defaults, and keeps the values that apply to
/// `host`. An invalid line becomes a warning in the result. `path` is used only in messages.
SiteFile parse_site_file(std::string_view text, const std::string& path, std::string_view host);

}  // namespace gpuseat
