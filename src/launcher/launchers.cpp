#include "launcher/launchers.hpp"

#include <gpuseat/finding.hpp>

#include "model/text.hpp"

namespace gpuseat {

std::span<const Launcher> launchers() {
  static const std::vector<Launcher> table{
      {.name = "torchrun",
       .identified_by = {"LOCAL_RANK", "LOCAL_WORLD_SIZE"},
       .rank = {"RANK"},
       .size = {"WORLD_SIZE"},
       .local_rank = {"LOCAL_RANK"},
       .local_size = {"LOCAL_WORLD_SIZE"},
       .job = {"TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "TORCHELASTIC_RESTART_COUNT"},
       .daemons = {"pt_elastic", "torchrun"},
       .pool = PoolSource::daemon,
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
       .pool = PoolSource::daemon,
       .binding_flags = {"--bind_cores_to_rank"},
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
       .pool = PoolSource::daemon,
       .binding_variables = {"OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_hwloc_base_cpu_list",
                             "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_orte_rankfile",
                             "OMPI_MCA_rmaps_rank_file_path", "OMPI_MCA_rmaps_base_cpus_per_rank",
                             "OMPI_MCA_rmaps_base_cpus_per_proc",
                             "PRTE_MCA_hwloc_default_binding_policy",
                             "PRTE_MCA_hwloc_default_cpu_list"},
       // Open MPI 5.0 leaves no trace of these in a rank's environment.
       .binding_flags = {"--bind-to", "--cpu-set", "--cpu-list", "--rankfile", "--rf"}},
      {.name = "mvapich2",
       .identified_by = {"MV2_COMM_WORLD_LOCAL_RANK"},
       .rank = {"MV2_COMM_WORLD_RANK"},
       .size = {"MV2_COMM_WORLD_SIZE"},
       .local_rank = {"MV2_COMM_WORLD_LOCAL_RANK"},
       .local_size = {"MV2_COMM_WORLD_LOCAL_SIZE"},
       .job = {"MPIRUN_ID"},
       .daemons = {"mpispawn", "hydra_pmi_proxy"},
       .pool = PoolSource::daemon,
       .binding_variables = {"MV2_CPU_MAPPING", "MV2_CPU_BINDING_POLICY",
                             "HYDRA_USER_PROVIDED_BINDING"}},
      // MPICH, Intel MPI and MVAPICH 3.
      {.name = "hydra",
       .identified_by = {"MPI_LOCALRANKID"},
       .rank = {"PMI_RANK", "PMI_ID"},
       .size = {"PMI_SIZE"},
       .local_rank = {"MPI_LOCALRANKID"},
       .local_size = {"MPI_LOCALNRANKS"},
       .daemons = {"hydra_pmi_proxy", "pmi_proxy"},
       .pool = PoolSource::daemon,
       .binding_variables = {"HYDRA_USER_PROVIDED_BINDING", "HYDRA_BINDING", "I_MPI_PIN_DOMAIN",
                             "I_MPI_PIN_PROCESSOR_LIST"}},
      {.name = "mvapich",
       .identified_by = {"MVP_COMM_WORLD_LOCAL_RANK"},
       .rank = {"PMI_RANK", "MVP_COMM_WORLD_RANK"},
       .size = {"PMI_SIZE", "MVP_COMM_WORLD_SIZE"},
       .local_rank = {"MVP_COMM_WORLD_LOCAL_RANK"},
       .local_size = {"MVP_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"},
       .daemons = {"mpispawn", "hydra_pmi_proxy"},
       .pool = PoolSource::daemon,
       .binding_variables = {"MVP_CPU_MAPPING", "MVP_CPU_BINDING_POLICY"}},
      {.name = "jsrun",
       .identified_by = {"JSM_NAMESPACE_LOCAL_RANK"},
       .rank = {"JSM_NAMESPACE_RANK"},
       .size = {"JSM_NAMESPACE_SIZE"},
       .local_rank = {"JSM_NAMESPACE_LOCAL_RANK"},
       .local_size = {"JSM_NAMESPACE_LOCAL_SIZE"},
       .job = {"LSB_JOBID", "PMIX_NAMESPACE"},
       .splits_gpus = true},
      {.name = "flux",
       .identified_by = {"FLUX_TASK_LOCAL_ID"},
       .rank = {"FLUX_TASK_RANK"},
       .size = {"FLUX_JOB_SIZE"},
       .local_rank = {"FLUX_TASK_LOCAL_ID"},
       .job = {"FLUX_JOB_ID"},
       .daemons = {"flux-shell"},
       .splits_gpus = true},
      {.name = "pals",
       .identified_by = {"PALS_RANKID"},
       .rank = {"PALS_RANKID"},
       .size = {"PMI_SIZE"},
       .local_rank = {"PALS_LOCAL_RANKID", "PMI_LOCAL_RANK"},
       .local_size = {"PALS_LOCAL_SIZE", "PMI_LOCAL_SIZE"},
       .job = {"PALS_APID"}},
      {.name = "slurm",
       .identified_by = {"SLURM_LOCALID"},
       .rank = {"SLURM_PROCID"},
       .size = {"SLURM_STEP_NUM_TASKS"},
       .local_rank = {"SLURM_LOCALID"},
       .job = {"SLURM_JOB_ID", "SLURM_STEP_ID"},
       .pool = PoolSource::slurm_masks},
      // Tools that set PyTorch's variables without saying how many ranks the node has.
      {.name = "generic",
       .identified_by = {"LOCAL_RANK"},
       .rank = {"RANK"},
       .size = {"WORLD_SIZE"},
       .local_rank = {"LOCAL_RANK"},
       .job = {"MASTER_ADDR", "MASTER_PORT"},
       .selects_by_local_rank = true},
  };
  return table;
}

const Launcher& no_launcher() {
  static const Launcher none{.name = "none", .pool = PoolSource::own_affinity};
  return none;
}

const Launcher& launcher_named(std::string_view name) {
  if (name == "none") return no_launcher();
  if (name == "srun") name = "slurm";
  if (name == "mpich" || name == "intelmpi") name = "hydra";
  for (const Launcher& launcher : launchers()) {
    if (launcher.name == name) return launcher;
  }
  throw Error("bad-usage", fmt::format("There is no launcher called {}.", excerpt(name)),
              fmt::format("Use one of: {}, none.",
                          join(launchers(), ", ", [](const Launcher& each) { return each.name; })));
}

}  // namespace gpuseat
