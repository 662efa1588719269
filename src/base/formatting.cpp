// This file compiles fmt::vformat, the only non-inline function of fmt that gpuseat calls. Linking
// libfmt instead would make every rank load libfmt and libstdc++, and using fmt header-only in
// every file would double the build time.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace gpuseat {

[[gnu::used]] std::string (*const compiled_format)(fmt::string_view,
                                                   fmt::format_args) = &fmt::vformat;

}  // namespace gpuseat
