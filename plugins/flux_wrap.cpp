// gpuseat.lua loads this module to put the program flux-task in front of each task's command, which
// a Lua plugin can't do. The module calls only Flux's public C interface (flux-shell-plugins(7)).
// It declares those functions itself, so one build serves every release of Flux.
#include <initializer_list>

extern "C" {
struct flux_plugin;
struct flux_plugin_arg;
struct flux_shell;
struct shell_task;
struct flux_command;
using flux_plugin_f = int (*)(flux_plugin*, const char* topic, flux_plugin_arg*, void* data);

int flux_plugin_set_name(flux_plugin* plugin, const char* name);
int flux_plugin_add_handler(flux_plugin* plugin, const char* topic, flux_plugin_f handler,
                            void* data);
int flux_plugin_conf_unpack(flux_plugin* plugin, const char* format, ...);
flux_shell* flux_plugin_get_shell(flux_plugin* plugin);
shell_task* flux_shell_current_task(flux_shell* shell);
flux_command* flux_shell_task_cmd(shell_task* task);
int flux_cmd_argv_insert(flux_command* command, int index, const char* word);
}

namespace {

/// Inserts the words that gpuseat.lua has configured, in the order that flux_task.cpp reads them.
int wrap_task(flux_plugin* plugin, const char* /*topic*/, flux_plugin_arg* /*arguments*/,
              void* /*data*/) {
  flux_command* command =
      flux_shell_task_cmd(flux_shell_current_task(flux_plugin_get_shell(plugin)));
  int index = 0;
  for (const char* key : {"starter", "program", "flags", "timeout", "opt_out"}) {
    const char* word = "";
    flux_plugin_conf_unpack(plugin, "{s:s}", key, &word);
    flux_cmd_argv_insert(command, index++, word);
  }
  return 0;
}

}  // namespace

extern "C" int flux_plugin_init(flux_plugin* plugin) {
  flux_plugin_set_name(plugin, "gpuseat-wrap");
  return flux_plugin_add_handler(plugin, "task.init", wrap_task, nullptr);
}
