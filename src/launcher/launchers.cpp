#include "launcher/launchers.hpp"

#include <algorithm>

#include "launcher/flux.hpp"
#include "launcher/slurm.hpp"

namespace gpuseat {

namespace {

/// Returns whether the PALS_ variables come from HPE's PALS launcher itself. Slurm's cray_shasta
/// plugin sets those variables too.
bool is_real_pals(const Environment& environment) {
  return !slurm::in_step(environment) ||
         environment.get("PALS_RANKID") != environment.get("SLURM_PROCID");
}

/// Returns false for LOCAL_RANK=-1, which PyTorch's own scripts use to mean "not distributed".
bool is_distributed(const Environment& environment) {
  return environment.get("LOCAL_RANK") != "-1";
}

const Launcher no_launcher_row{.name = "none", .allocation = allocation_by_hand};

const std::vector<Launcher> launcher_table{
    {.name = "torchrun",
     .identified_by = {"LOCAL_RANK", "LOCAL_WORLD_SIZE"},
     .rank = {"RANK"},
     .size = {"WORLD_SIZE"},
     .local_rank = {"LOCAL_RANK"},
     .local_size = {"LOCAL_WORLD_SIZE"},
     .job = {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT"},
     .daemons = {"pt_elastic", "torchrun"},
     .binding_flags = {"--numa-binding", "--numa_binding"},
     .selects_by_local_rank = true},
    {.name = "deepspeed",
     .identified_by = {"LOCAL_RANK", "LOCAL_SIZE"},
     .rank = {"RANK"},
     .size = {"WORLD_SIZE"},
     .local_rank = {"LOCAL_RANK"},
     .local_size = {"LOCAL_SIZE"},
     .job = {"MASTER_ADDR", "MASTER_PORT"},
     .daemons = {"deepspeed", "ds"},
     .binding_flags = {"--bind_cores_to_rank"},
     .selects_by_local_rank = true},
    // The "horovod" entry matches Horovod's Gloo launcher. Under MPI, Horovod sets no variables of
    // its own.
    {.name = "horovod",
     .identified_by = {"HOROVOD_LOCAL_RANK"},
     .rank = {"HOROVOD_RANK"},
     .size = {"HOROVOD_SIZE"},
     .local_rank = {"HOROVOD_LOCAL_RANK"},
     .local_size = {"HOROVOD_LOCAL_SIZE"},
     .job = {"HOROVOD_GLOO_RENDEZVOUS_ADDR", "HOROVOD_GLOO_RENDEZVOUS_PORT"},
     .daemons = {"horovodrun"},
     .selects_by_local_rank = true},
    {.name = "openmpi",
     .identified_by = {"OMPI_COMM_WORLD_LOCAL_RANK"},
     .rank = {"OMPI_COMM_WORLD_RANK"},
     .size = {"OMPI_COMM_WORLD_SIZE"},
     .local_rank = {"OMPI_COMM_WORLD_LOCAL_RANK"},
     .local_size = {"OMPI_COMM_WORLD_LOCAL_SIZE"},
     .job = {"PMIX_NAMESPACE"},
     .daemons = {"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.openmpi", "orterun", "orted",
                 "prterun", "prted", "prte", "oshrun"},
     .commands = {"mpirun", "mpiexec", "mpirun.openmpi", "mpiexec.openmpi", "orterun", "prterun"},
     .binding_variables = {"OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_hwloc_base_cpu_list",
                           "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_orte_rankfile",
                           "OMPI_MCA_rmaps_rank_file_path", "OMPI_MCA_rmaps_base_cpus_per_rank",
                           "OMPI_MCA_rmaps_base_cpus_per_proc",
                           "PRTE_MCA_hwloc_default_binding_policy",
                           "PRTE_MCA_hwloc_default_cpu_list",
                           "OMPI_MCA_hwloc_default_binding_policy",
                           "OMPI_MCA_hwloc_default_cpu_list"},
     // These flags must be read from the launcher's command line, because Open MPI 5.0 sets no
     // variable for them in a rank's environment.
     .binding_flags = {"--bind-to", "--cpu-set", "--cpu-list", "--rankfile", "--rf",
                       "--bind-to-core", "--bind-to-socket", "--cpus-per-proc", "--cpus-per-rank",
                       "--bindto"},
     .programs_variable = "OMPI_NUM_APP_CTX",
     .program_sizes_variable = "OMPI_APP_CTX_NUM_PROCS",
     .allocation = allocation_by_open_mpi},
    {.name = "mvapich2",
     .identified_by = {"MV2_COMM_WORLD_LOCAL_RANK"},
     .rank = {"MV2_COMM_WORLD_RANK"},
     .size = {"MV2_COMM_WORLD_SIZE"},
     .local_rank = {"MV2_COMM_WORLD_LOCAL_RANK"},
     .local_size = {"MV2_COMM_WORLD_LOCAL_SIZE"},
     .job = {"MPIRUN_ID"},
     .daemons = {"mpispawn", "hydra_pmi_proxy"},
     .binding_variables = {"MV2_CPU_MAPPING", "MV2_CPU_BINDING_POLICY",
                           "HYDRA_USER_PROVIDED_BINDING"},
     .pinning_variable = "MV2_ENABLE_AFFINITY"},
    // Hydra is the launcher of MPICH, Intel MPI and MVAPICH 3.
    {.name = "hydra",
     .aliases = {"mpich", "intelmpi"},
     .identified_by = {"MPI_LOCALRANKID"},
     .rank = {"PMI_RANK", "PMI_ID"},
     .size = {"PMI_SIZE"},
     .local_rank = {"MPI_LOCALRANKID"},
     .local_size = {"MPI_LOCALNRANKS"},
     .daemons = {"hydra_pmi_proxy", "pmi_proxy"},
     .commands = {"mpiexec", "mpirun", "mpiexec.hydra", "mpiexec.mpich", "mpirun.mpich"},
     .binding_variables = {"HYDRA_USER_PROVIDED_BINDING", "HYDRA_BINDING", "I_MPI_PIN_DOMAIN",
                           "I_MPI_PIN_PROCESSOR_LIST", "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST",
                           "I_MPI_PIN_CELL", "I_MPI_PIN_ORDER"},
     .allocation = allocation_by_hydra},
    {.name = "mvapich",
     .identified_by = {"MVP_COMM_WORLD_LOCAL_RANK"},
     .rank = {"PMI_RANK", "MVP_COMM_WORLD_RANK"},
     .size = {"PMI_SIZE", "MVP_COMM_WORLD_SIZE"},
     .local_rank = {"MVP_COMM_WORLD_LOCAL_RANK"},
     .local_size = {"MVP_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"},
     .daemons = {"mpispawn", "hydra_pmi_proxy"},
     .binding_variables = {"MVP_CPU_MAPPING", "MVP_CPU_BINDING_POLICY"}},
    {.name = "jsrun",
     .identified_by = {"JSM_NAMESPACE_LOCAL_RANK"},
     .rank = {"JSM_NAMESPACE_RANK"},
     .size = {"JSM_NAMESPACE_SIZE"},
     .local_rank = {"JSM_NAMESPACE_LOCAL_RANK"},
     .local_size = {"JSM_NAMESPACE_LOCAL_SIZE"},
     .job = {"LSB_JOBID", "PMIX_NAMESPACE"},
     .allocation = allocation_by_resource_set},
    {.name = "flux",
     .identified_by = {"FLUX_TASK_LOCAL_ID"},
     .rank = {"FLUX_TASK_RANK"},
     .size = {"FLUX_JOB_SIZE"},
     .local_rank = {"FLUX_TASK_LOCAL_ID"},
     .job = {"FLUX_JOB_ID"},
     .daemons = {"flux-shell"},
     .description_variable = flux::job_variable,
     .count_local_ranks = flux::local_size,
     .job_gpus = flux::granted_numbers,
     .allocation = flux::allocation},
    {.name = "pals",
     .identified_by = {"PALS_RANKID"},
     .rank = {"PALS_RANKID"},
     .size = {"PMI_SIZE"},
     .local_rank = {"PALS_LOCAL_RANKID", "PMI_LOCAL_RANK"},
     .local_size = {"PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE"},
     .job = {"PALS_APID"},
     .confirms = is_real_pals},
    {.name = "slurm",
     .aliases = {"srun"},
     .identified_by = {"SLURM_LOCALID"},
     .rank = {"SLURM_PROCID"},
     .size = {"SLURM_STEP_NUM_TASKS"},
     .local_rank = {"SLURM_LOCALID"},
     .job = {"SLURM_JOB_ID", "SLURM_STEP_ID"},
     .commands = {"srun"},
     .node_ranks_variable = "SLURM_GTIDS",
     .step_variable = "SLURM_STEP_ID",
     .step_process = "slurmstepd",
     .gpu_count_variable = "SLURM_GPUS_ON_NODE",
     .node_name_variable = "SLURMD_NODENAME",
     .task_pid_variable = "SLURM_TASK_PID",
     .confirms = slurm::in_step,
     .is_parent = slurm::is_parent,
     .count_local_ranks = slurm::local_size,
     .job_gpus = slurm::granted_numbers,
     .allocation = slurm::allocation},
    // The "generic" entry matches tools that set PyTorch's rank variables but do not export the
    // number of ranks on the node.
    {.name = "generic",
     .identified_by = {"LOCAL_RANK"},
     .rank = {"RANK"},
     .size = {"WORLD_SIZE"},
     .local_rank = {"LOCAL_RANK"},
     .job = {"MASTER_ADDR", "MASTER_PORT"},
     .selects_by_local_rank = true,
     .confirms = is_distributed},
};

}  // namespace

std::span<const Launcher> launchers() { return launcher_table; }

const Launcher& no_launcher() { return no_launcher_row; }

const Launcher* find_launcher(std::string_view name) {
  if (name == no_launcher().name) return &no_launcher();
  for (const Launcher& launcher : launchers()) {
    if (launcher.name == name || std::ranges::count(launcher.aliases, name) > 0) return &launcher;
  }
  return nullptr;
}

std::string raw_job_id(const Launcher& launcher, const Environment& environment) {
  std::string id;
  for (const auto name : launcher.job) {
    if (environment.has(name))
      id += fmt::format("{}{}", id.empty() ? "" : ".", environment.get(name));
  }
  return id;
}

}  // namespace gpuseat
