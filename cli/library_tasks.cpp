#include "cli/library_tasks.hpp"

#include <elf.h>

#include <algorithm>
#include <array>

#include "discovery/flux_share.hpp"
#include "lease/keeper.hpp"
#include "model/names.hpp"
#include "os/helper_program.hpp"
#include "os/timed_files.hpp"
#include "seat/mps.hpp"
#include "vendor/backend.hpp"

namespace gpuseat {
namespace {

/// A StampNote is an ELF note that holds `helper_stamp`, padded with zeros.
struct StampNote {
  constexpr StampNote() noexcept { std::ranges::copy(helper_stamp, text.begin()); }

  Elf64_Nhdr header{.n_namesz = sizeof owner, .n_descsz = sizeof text, .n_type = NT_VERSION};
  std::array<char, 8> owner{"gpuseat"};
  std::array<char, 44> text{};
};

// The library recognises its helper program by this note.
[[gnu::used, gnu::section(".note.gpuseat"), gnu::aligned(4)]] constexpr StampNote stamp_note;

void query_vendor(const std::vector<std::string>& task, const Send& send) {
  const Backend& backend = backend_of(parse_choice<Vendor>("The vendor", task.at(1)));
  const std::string& kind = task.at(0);
  if (kind == "runtime") backend.query_runtime(send);
  if (kind == "library" && backend.load_runtime != nullptr) backend.load_runtime(send);
  if (kind == "management" && backend.query_management != nullptr)
    serve_queries(task, 2, send, [&](auto argument) { backend.query_management(argument, send); });
}

}  // namespace

void serve_task(const std::vector<std::string>& task, OtherTask do_other_task) {
  const std::string& kind = task.at(0);
  if (kind == "lease") run_lease_keeper(parse_number(task.at(1)).value_or(0));
  if (kind == "mps") run_mps_keeper();
  serve_parent([&](const Send& send) {
    if (kind == "read") {
      serve_reads({task.begin() + 1, task.end()}, send);
    } else if (kind == "write") {
      serve_write(task.at(1), send);
    } else if (kind == "flux") {
      serve_flux_share(task.at(1), send);
    } else if (kind == "runtime" || kind == "library" || kind == "management") {
      query_vendor(task, send);
    } else {
      do_other_task(task, send);
    }
  });
}

}  // namespace gpuseat
