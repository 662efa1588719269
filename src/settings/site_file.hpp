// The site's file of defaults. docs/settings.md has its format.
#pragma once

#include "settings/settings.hpp"

namespace gpuseat {

/// `path` is only for messages.
SiteFile parse_site_file(std::string_view text, const std::string& path, std::string_view host);

}  // namespace gpuseat
