// The one function of fmt that gpuseat calls, compiled in once. Every rank would otherwise load
// libfmt and libstdc++, and using fmt header-only throughout doubles the time to build.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace gpuseat {

[[gnu::used]] std::string (*const compiled_format)(fmt::string_view,
                                                   fmt::format_args) = &fmt::vformat;

}  // namespace gpuseat
