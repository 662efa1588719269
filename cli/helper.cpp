#include "cli/helper.hpp"

#include "cli/library_tasks.hpp"
#include "discovery/hwloc/machine_file.hpp"
#include "discovery/hwloc/nccl_topology.hpp"
#include "doctor/compare_node.hpp"
#include "doctor/program.hpp"
#include "measure/check.hpp"
#include "measure/copies.hpp"
#include "measure/first_kernel.hpp"

namespace gpuseat {
namespace {

void do_command_task(const std::vector<std::string>& task, const Send& send) {
  const std::string& kind = task.at(0);
  if (kind == "machine") {
    send(Message{"machine"}.set("text", to_text(load_machine(task.at(1)))));
  } else if (kind == "snapshot") {
    send(Message{"snapshot"}.set("text", snapshot_of_file(task.at(1))));
  } else if (kind == "topo-file") {
    serve_topo_file(task.at(1), send);
  } else if (kind == "program") {
    serve_program({task.begin() + 1, task.end()}, send);
  } else if (kind == "compare") {
    serve_comparison({task.begin() + 1, task.end()}, send);
  } else if (kind == "check") {
    serve_check({task.begin() + 1, task.end()}, send);
  } else if (kind == "kernel") {
    serve_kernel({task.begin() + 1, task.end()}, send);
  } else if (kind == "bench") {
    bench::serve_copies({task.begin() + 1, task.end()}, send);
  }
}

}  // namespace

void serve_as_helper(const std::vector<std::string>& task) { serve_task(task, do_command_task); }

}  // namespace gpuseat
