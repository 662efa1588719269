"""Every finding code is raised through the real command or library.

The tables here must cover the catalogue, so a new code needs a row. No row needs root or a
launcher. The rows check facts and not wording; other test files cover each finding's variants.
"""

import os
import re
import shutil
import signal

import pytest
from support import provoke
from support.node import EXCLUSIVE, PROHIBITED, Node, barred, slurm_task, stalled
from support.program import BUILD, DATA, execute, gpuseat
from support.provoke import (
    audit,
    audit_of_ranks,
    command,
    context,
    doctor,
    drivers,
    edit,
    file,
    gpus,
    nvlinks,
    python_file,
    torch,
    with_pretend_cpus,
)
from support.tree import regular_cpus

# These are the addresses of a node's first two NVIDIA GPUs, and the serial of the second.
FIRST, SECOND, SERIAL = "0000:1a:00.0", "0000:2a:00.0", "1654321000001"
# This is the serial of rank 3's GPU in the records that `audit` writes.
RANK_3_SERIAL = "1600000000003"
ENTRY_OF_SECOND = f"proc/driver/nvidia/gpus/{SECOND}/information"
# These are PCI device ids. A Blackwell card needs the open kernel module.
HOPPER, BLACKWELL = 0x2330, 0x2B85
DOCTOR_PYTHON = "doctor --json venv/bin/python"
CHECK = "check --json --seconds 0.01"
RUN = "run --bind none"
NCCL_TESTS = DATA / "nccl-tests.json"
OPEN_MPI = {"OMPI_COMM_WORLD_LOCAL_RANK": "0", "OMPI_COMM_WORLD_LOCAL_SIZE": "2"}
JSRUN = {"JSM_NAMESPACE_LOCAL_RANK": "0", "JSM_NAMESPACE_LOCAL_SIZE": "2"}


def mask(value):
    return {"CUDA_VISIBLE_DEVICES": value}


# A row has a code, a way to provoke it, its severity, the command's exit status, and a fact that
# the finding's message, evidence or fix must hold.
PROVOKED = [
    # These codes concern the bus, the driver and the device files.
    ("no-driver", doctor(env=slurm_task(SLURM_JOB_PARTITION="batch")), "error", 1, "batch"),
    (
        "no-device",
        doctor(file("proc/driver/nvidia/version", "NVRM version: 580.65.06")),
        "error",
        1,
        "dmesg",
    ),
    ("gpu-unbound", doctor(gpus(), provoke.card_under_vfio), "warning", 0, "0000:41:00.0"),
    ("gpu-lost", doctor(gpus(fault="lost")), "error", 1, SECOND),
    ("gpu-not-started", doctor(provoke.unstarted_card(HOPPER)), "error", 1, "RmInitAdapter"),
    ("wrong-module", doctor(provoke.unstarted_card(BLACKWELL)), "error", 1, "nvidia-open"),
    (
        "gpu-unresponsive",
        command("doctor --json --deadline 2", gpus(1, fault="hang")),
        "error",
        1,
        FIRST,
    ),
    (
        "gpu-unreadable",
        command(
            "list --json --ask never", gpus(), drivers(nvml=9), file(ENTRY_OF_SECOND, "garbage")
        ),
        "warning",
        0,
        SECOND,
    ),
    (
        "gpu-excluded",
        command(
            "list --json",
            gpus(fault="unstarted"),
            file(ENTRY_OF_SECOND, "Device Minor: 1\nGPU Excluded: Yes"),
        ),
        "warning",
        0,
        SECOND,
    ),
    (
        "gpu-prohibited",
        doctor(gpus(compute_mode=PROHIBITED)),
        "warning",
        0,
        f"--compute-mode=DEFAULT -i {SECOND}",
    ),
    ("mig-no-slice", doctor(gpus(1, mig=1)), "error", 1, "nvidia-smi mig -cgi"),
    ("device-file-missing", doctor(gpus(), provoke.no_control_file), "error", 1, "/dev/nvidiactl"),
    ("device-file-denied", provoke.doctor_without_access, "error", 1, "/dev/nvidia0"),
    ("security-module", provoke.doctor_under_a_security_module, "error", 1, "/dev/nvidiactl"),
    (
        "device-cgroup",
        doctor(gpus(1), env=barred("nvidia0") | slurm_task()),
        "error",
        1,
        "--gres=gpu:1",
    ),
    (
        "not-granted",
        doctor(gpus(1), env=barred("nvidia0") | slurm_task(SLURM_GPUS_ON_NODE="0")),
        "error",
        1,
        "--gres=gpu:1",
    ),
    # These codes concern the runtime and its libraries.
    (
        "library-missing",
        doctor(gpus(), file("libcuda.so.1"), env={"LD_LIBRARY_PATH": "."}),
        "error",
        1,
        "libcuda.so.1",
    ),
    ("stub-library", doctor(gpus(), drivers(cuda=34)), "error", 1, "libcuda.so.1"),
    ("driver-mismatch", doctor(gpus(), drivers(cuda=803)), "error", 1, "580.65.06"),
    (
        "driver-too-old",
        command("count --json --require 1 --runtime-version 14.0", gpus()),
        "error",
        1,
        "14.0",
    ),
    ("management-failed", doctor(gpus(), drivers(nvml=9)), "note", 0, "nvidia-smi"),
    ("fabric-not-ready", doctor(gpus(), drivers(cuda=802)), "error", 1, "nvidia-fabricmanager"),
    (
        "runtime-hung",
        command("doctor --json --deadline 2", gpus(), drivers(cuda="hang")),
        "error",
        1,
        "--deadline",
    ),
    ("runtime-crashed", doctor(gpus(), drivers(cuda="crash")), "error", 1, "LD_PRELOAD"),
    ("forked-after-init", provoke.doctor_in_a_forked_child, "warning", 0, "spawn"),
    ("prediction-differs", doctor(gpus(fault="unsupported")), "warning", 0, "--ask always"),
    (
        "prediction-uncertain",
        command("list --json --ask never", provoke.mixed_models),
        "note",
        0,
        "=PCI_BUS_ID",
    ),
    ("vendor-chosen", command("list --json", gpus(1), provoke.amd_gpus), "note", 0, "--vendor"),
    # These codes concern the user's program.
    ("cpu-only-build", command(DOCTOR_PYTHON, gpus(), torch("2.9.0+cpu")), "error", 1, "whl/cu130"),
    (
        "wrong-vendor-build",
        command(DOCTOR_PYTHON, provoke.amd_gpus, torch("2.9.0", cuda="12.8")),
        "error",
        1,
        "whl/rocm",
    ),
    (
        "packages-clash",
        command(DOCTOR_PYTHON, gpus(), provoke.two_cupys),
        "warning",
        0,
        "cupy-cuda13x",
    ),
    (
        "import-failed",
        command(DOCTOR_PYTHON, gpus(), torch("2.9.0", cuda="13.0", gpus=0)),
        "error",
        1,
        "2.9.0",
    ),
    (
        "interpreter-prints",
        command(DOCTOR_PYTHON, gpus(), python_file("start.pth", "import os; print('welcome')")),
        "note",
        0,
        "welcome",
    ),
    (
        "bad-program",
        command("doctor --json ./app.exe", gpus(), file("app.exe", "MZ")),
        "error",
        1,
        "app.exe",
    ),
    (
        "not-checked",
        command("doctor --json ./job", gpus(), file("job", "#!/bin/sh")),
        "warning",
        0,
        "/bin/sh",
    ),
    # These codes concern a card's health.
    ("memory-error", doctor(gpus(ecc=3)), "error", 1, SERIAL),
    ("recovery-needed", doctor(gpus(recovery=2)), "error", 1, SERIAL),
    ("pages-retired", doctor(provoke.page_marked_failed), "note", 0, "1 retired memory page"),
    ("health-unread", doctor(gpus(unsupported="RemappedRows")), "note", 0, "remapped memory"),
    ("gpu-event", provoke.recorded_check(gpus(1, xid=31)), "note", 0, "Xid 31"),
    ("corrected-errors", with_pretend_cpus(CHECK, gpus(1, new_corrected=250)), "warning", 0, "250"),
    ("gpu-throttled", doctor(gpus(clock_reasons=0x48, mhz=345)), "warning", 0, "345"),
    ("power-limited", doctor(gpus(milliwatts=350_000)), "warning", 0, "-pl 700"),
    ("link-errors", doctor(gpus(replays=90_000)), "warning", 0, "90000"),
    ("iommu-translating", doctor(gpus(), provoke.translating_iommu), "warning", 0, "iommu=pt"),
    # These codes concern masks and orders.
    ("mask-empty", doctor(gpus(), env=mask("cuda:1")), "error", 1, "CUDA_VISIBLE_DEVICES=1"),
    ("mask-truncated", doctor(gpus(), env=mask("0-1")), "warning", 0, "CUDA_VISIBLE_DEVICES=0,1"),
    ("mask-duplicate", doctor(gpus(), env=mask("1,0,1")), "error", 1, "CUDA_VISIBLE_DEVICES=1,0"),
    (
        "masks-stacked",
        command(
            "doctor --json --ask never",
            provoke.amd_gpus,
            env=slurm_task(ROCR_VISIBLE_DEVICES="1") | mask("1"),
        ),
        "error",
        1,
        "Flags=amd_gpu_env",
    ),
    (
        "order-invalid",
        doctor(gpus(), env={"CUDA_DEVICE_ORDER": "pci_bus_id"}),
        "error",
        1,
        "=PCI_BUS_ID",
    ),
    ("order-mismatch", doctor(provoke.mixed_models), "warning", 0, "0=1, 1=0"),
    (
        "hierarchy-invalid",
        command(
            "doctor --json --machine example:tiled", env={"ZE_FLAT_DEVICE_HIERARCHY": "composite"}
        ),
        "warning",
        0,
        "COMPOSITE",
    ),
    (
        "selector-invalid",
        command("doctor --json --machine example:tiled", env={"ONEAPI_DEVICE_SELECTOR": "gpu"}),
        "warning",
        0,
        "ONEAPI_DEVICE_SELECTOR",
    ),
    # These codes concern a rank's seat.
    ("seated", command(f"{RUN} -v true", gpus()), "note", 0, SECOND),
    ("too-few-gpus", command("count --json --require 37", gpus()), "error", 1, "37"),
    (
        "exclusive-gpu",
        command("plan --json -n 2", gpus(1, compute_mode=EXCLUSIVE)),
        "error",
        1,
        FIRST,
    ),
    (
        "local-rank-unknown",
        command(f"{RUN} true", gpus(), env={"PMIX_RANK": "3"}),
        "error",
        125,
        "--local-rank",
    ),
    (
        "view-unknown",
        command(f"{RUN} true", gpus(4), env=JSRUN | mask("0,1")),
        "warning",
        0,
        "--gpus-per-rank 2",
    ),
    (
        "selects-by-rank",
        command(f"{RUN} true pot3d", gpus(), env=slurm_task(0, 2)),
        "warning",
        0,
        "POT3D",
    ),
    (
        "program-conflict",
        command(f"{RUN} true all_reduce_perf", gpus(), env={"NCCL_TESTS_DEVICE": "37"}),
        "warning",
        0,
        "NCCL_TESTS_DEVICE=37",
    ),
    (
        "program-unread",
        command(
            f"{RUN} --expose auto --deadline 2 true far.py",
            gpus(),
            file("far.py"),
            env=stalled("far.py") | slurm_task(0, 2),
        ),
        "warning",
        0,
        "--expose all",
    ),
    (
        "one-core",
        with_pretend_cpus(
            "run true",
            gpus(1),
            env=slurm_task(SLURM_CPU_BIND_TYPE="mask_cpu:", SLURM_CPU_BIND_LIST="0x1"),
        ),
        "note",
        0,
        "--cpus-per-task=4",
    ),
    (
        "uneven-ranks",
        command(
            f"{RUN} true",
            gpus(),
            env=slurm_task(
                0, 3, SLURM_GPUS_ON_NODE="2", SLURM_STEP_NUM_TASKS="4", SLURM_STEP_NUM_NODES="2"
            ),
        ),
        "warning",
        0,
        "--ntasks-per-node=2",
    ),
    (
        "launcher-narrowed",
        command(
            f"{RUN} true",
            gpus(),
            env=OPEN_MPI | mask("0") | {"SLURM_JOB_GPUS": "0,1", "SLURM_STEP_GPUS": "0"},
        ),
        "warning",
        0,
        "--gpus-per-node",
    ),
    (
        "mpmd",
        command(f"{RUN} true", gpus(), env=OPEN_MPI | {"OMPI_NUM_APP_CTX": "2"}),
        "warning",
        0,
        "--gpu-ranks",
    ),
    (
        "cpus-kept",
        with_pretend_cpus(
            "run -v true",
            gpus(),
            env=slurm_task(
                0, 2, SLURM_CPU_BIND="quiet,map_cpu:0,2", SLURM_CPU_BIND_TYPE="map_cpu:"
            ),
        ),
        "note",
        0,
        "--rebind",
    ),
    (
        "option-ignored",
        command(f"{RUN} --no-share true", gpus(), env={"FLUX_TASK_LOCAL_ID": "0"}),
        "warning",
        0,
        "--no-share",
    ),
    (
        "launcher-query-failed",
        command(f"{RUN} true", gpus(), env={"FLUX_TASK_LOCAL_ID": "0", "FLUX_JOB_ID": "f1"}),
        "warning",
        0,
        "Flux plugin",
    ),
    ("seat-ambiguous", provoke.nested_run, "warning", 0, "--launcher none"),
    (
        "no-mps",
        command(
            f"{RUN} --mps --local-rank 0 --local-size 2 /bin/true",
            gpus(1),
            env={"PATH": "/nowhere"},
        ),
        "warning",
        0,
        "nvidia-cuda-mps-control",
    ),
    ("bind-failed", provoke.run_on_an_absent_cpu, "error", 125, "8191"),
    ("exec-failed", command(f"{RUN} /no/such/app", gpus()), "error", 127, "/no/such/app"),
    # These codes concern a whole job.
    ("shared-gpu", audit_of_ranks(mask("1"), mask("1")), "error", 1, SECOND),
    ("idle-gpu", audit_of_ranks(mask("1"), mask("1")), "warning", 1, FIRST),
    ("unseated", audit_of_ranks({}, {}), "warning", 0, "gpuseat run"),
    ("far-cpus", audit(edit([3], cpus="64-71", cores="64-71")), "warning", 0, "64-71"),
    ("far-memory", audit(edit([3], memory_policy="bind:1", numa=[0])), "warning", 0, "bind:1"),
    ("shared-cores", audit(edit([2, 3], cpus="16", cores="16")), "warning", 0, "node00000"),
    (
        "peers-hidden",
        audit_of_ranks(barred("nvidia1"), barred("nvidia0")),
        "warning",
        0,
        "--gpu-bind=none",
    ),
    ("stray-context", provoke.audit_a_rank_on_two_gpus, "warning", 0, FIRST),
    ("missing-rank", audit(lambda records: records.pop(13)), "warning", 0, "13"),
    ("rank-unmatched", command(f"audit --json {NCCL_TESTS}"), "warning", 0, "node0"),
    (
        "nccl-tests-failed",
        command("audit --json cut.json", file("cut.json", NCCL_TESTS.read_text()[:1100])),
        "warning",
        0,
        "1 MiB",
    ),
    ("driver-differs", audit(edit(range(8), driver_version="570.1")), "warning", 0, "570.1"),
    ("too-many-threads", audit(edit([3], "env", OMP_NUM_THREADS="37")), "warning", 0, "37"),
    (
        "gpu-missing",
        with_pretend_cpus(CHECK, gpus(1), context(0, 1), env=slurm_task(SLURM_GPUS_ON_NODE="37")),
        "error",
        1,
        "37",
    ),
    ("slow-gpu", audit(edit([3], "results", 0, gflops=48000)), "warning", 0, RANK_3_SERIAL),
    (
        "gpu-slowed",
        audit(edit(range(16), "results", 4, gb_per_s=1000), baseline=True),
        "warning",
        0,
        "1500",
    ),
    ("card-changed", audit(provoke.replace_a_card, baseline=True), "note", 0, RANK_3_SERIAL),
    (
        "firmware-differs",
        audit(edit([3], "health", 0, firmware="96.00.61")),
        "warning",
        0,
        "96.00.61",
    ),
    ("power-differs", audit(edit([3], "health", 0, watts_limit=500)), "warning", 0, "500"),
    (
        "verify-failed",
        with_pretend_cpus("bench copy --json --size 1M", gpus(fault="corrupt")),
        "error",
        1,
        SECOND,
    ),
    ("check-failed", with_pretend_cpus(CHECK, gpus(1, kernel="fails")), "error", 1, FIRST),
    ("collective-failed", provoke.allreduce_that_fails, "error", 1, "libnccl.so"),
    # No process can have this pid, which is above the kernel's limit.
    (
        "not-seen",
        command("audit --live --json", gpus(), context(0, 4194305)),
        "warning",
        0,
        "4194305",
    ),
    (
        "record-failed",
        command(f"{RUN} --record taken/seats true", gpus(), file("taken")),
        "warning",
        0,
        "taken/seats",
    ),
    # These codes concern leases.
    ("waiting", provoke.lease_after_a_wait, "note", 0, "(sh)"),
    ("leased", with_pretend_cpus("lease", gpus(), env={"SHELL": "/bin/sh"}), "note", 0, "0-1"),
    (
        "mixed-models",
        with_pretend_cpus("lease --gpus 2 true", gpus(2, name="NVIDIA RTX A4000")),
        "warning",
        0,
        "A4000",
    ),
    ("wait-over", provoke.lease_a_taken_gpu, "error", 125, "--wait"),
    (
        "time-limit",
        with_pretend_cpus("lease --time 1 sleep 600", gpus()),
        "warning",
        -signal.SIGTERM,
        "sleep",
    ),
    (
        "leases-alone",
        with_pretend_cpus("lease true", gpus(), drivers(nvml=9)),
        "note",
        0,
        "nvidia-smi",
    ),
    (
        "gpu-busy",
        doctor(gpus(1), context(0, os.getpid(), 79 << 30)),
        "warning",
        0,
        str(os.getpid()),
    ),
    # These codes concern links.
    ("narrow-link", command("list --json", gpus(), provoke.narrow_link), "warning", 0, "x4"),
    (
        "link-down",
        command("topo --json", gpus(), nvlinks((0, "switch", 18), (1, "switch", 12))),
        "warning",
        0,
        SERIAL,
    ),
    ("nic-down", command("topo --json", gpus(), provoke.nic_that_is_down), "warning", 0, "mlx5_0"),
    (
        "slow-link",
        with_pretend_cpus("bench peer --json --size 1M", gpus(4, slow_to=SECOND)),
        "warning",
        0,
        SERIAL,
    ),
    (
        "unlinked-gpus",
        command("plan --json -n 1", gpus(4), nvlinks((0, 2, 4), (1, 3, 4)), env=mask("0,1")),
        "warning",
        0,
        "0,2",
    ),
    (
        "links-unknown",
        command("plan --json -n 2", gpus(4), drivers(nvml=9)),
        "note",
        0,
        "nvidia-smi",
    ),
    (
        "bad-topo-file",
        command(
            "plan --json -n 2",
            gpus(),
            file("topo.xml", "<system"),
            env={"NCCL_TOPO_FILE": "topo.xml"},
        ),
        "warning",
        0,
        "topo.xml",
    ),
    # These codes concern gpuseat's own input and output.
    ("bad-usage", command("list --json --no-such-flag"), "error", 2, "--no-such-flag"),
    (
        "config-late",
        command(
            "plan --json -n 1 --deadline 1",
            gpus(),
            env=stalled("/far/") | {"GPUSEAT_CONFIG": "/far/away.conf"},
        ),
        "error",
        2,
        "/far/away.conf",
    ),
    (
        "bad-config",
        command("plan --json -n 1", gpus(), file("etc/gpuseat.conf", "\nnonsense")),
        "error",
        2,
        "gpuseat.conf:2",
    ),
    (
        "bad-rank",
        command(f"{RUN} true", gpus(), env={"LOCAL_RANK": "abc"}),
        "error",
        125,
        "LOCAL_RANK",
    ),
    (
        "bad-machine-file",
        command("list --json --machine cut.xml", file("cut.xml", "<topology")),
        "error",
        2,
        "cut.xml",
    ),
    ("bad-record", audit(edit([3], cpus="9-1")), "warning", 0, "000003.json"),
    ("bad-output", provoke.audit_into_a_file, "error", 2, "taken/page.html"),
    (
        "helper-failed",
        command(
            "list --json --machine example:tiled",
            file("libhwloc.so.15", "damaged"),
            env={"LD_LIBRARY_PATH": "."},
        ),
        "error",
        2,
        "libhwloc15",
    ),
    # These codes concern what a program did, and what its log shows.
    ("no-gpu-used", command("observe true", gpus()), "warning", 0, "doctor --run true"),
    ("gpu-unused", provoke.observed("use=0", mask="0,1"), "warning", 0, SERIAL),
    ("outside-seat", provoke.observed("mask=1", "use=0"), "error", 0, SERIAL),
    ("program-failed", provoke.observed("exit=3"), "error", 3, "status 3"),
    (
        "library-mismatch",
        provoke.logged("version `GLIBCXX_3.4.32' not found"),
        "error",
        1,
        "libstdc++",
    ),
    ("library-failed", provoke.logged("CUBLAS_STATUS_NOT_INITIALIZED"), "error", 1, "gpuseat who"),
    (
        "compiler-failed",
        provoke.logged("libdevice not found at ./libdevice.10.bc"),
        "error",
        1,
        "CUDA_HOME",
    ),
    ("small-shm", provoke.logged("insufficient shared memory (shm)"), "error", 1, "--shm-size"),
    # These codes concern how a node is set up.
    (
        "no-container-toolkit",
        command("doctor --json docker", gpus(), file("docker")),
        "error",
        1,
        "nvidia-ctk",
    ),
    ("acs-redirecting", doctor(gpus(), provoke.behind_acs(0x1D)), "warning", 0, "0000:1a:03.0"),
    (
        "no-gpudirect",
        doctor(gpus(), lambda node: node.add_nic("mlx5_0", 0xA0, 0)),
        "warning",
        0,
        "peermem",
    ),
    (
        "variable-misspelt",
        doctor(gpus(), env={"CUDA_VISABLE_DEVICES": "1"}),
        "warning",
        0,
        "VISIBLE_DEVICES=1",
    ),
    (
        "integrated-first",
        command("doctor --json --ask never", provoke.apu_and_card),
        "warning",
        0,
        "DEVICES=1",
    ),
    ("internal-error", provoke.plan_without_memory, "error", 2, "ulimit -v"),
]

# These codes are the meanings of the runtimes' own errors. A row has a code, an error, and the
# name that the vendor's header gives that error.
EXPLAINED = [
    ("success", "cuda:0", "CUDA_SUCCESS"),
    ("invalid-value", "level_zero:0x78000004", "ZE_RESULT_ERROR_INVALID_ARGUMENT"),
    ("invalid-device", "cuda:101", "CUDA_ERROR_INVALID_DEVICE"),
    ("out-of-memory", "hip:2", "hipErrorOutOfMemory"),
    ("not-initialized", "cuda:3", "CUDA_ERROR_NOT_INITIALIZED"),
    ("shutting-down", "cuda:4", "CUDA_ERROR_DEINITIALIZED"),
    ("device-unavailable", "cuda:46", "CUDA_ERROR_DEVICE_UNAVAILABLE"),
    ("no-kernel-image", "hip:209", "hipErrorNoBinaryForGpu"),
    ("compat-unsupported", "cuda:804", "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE"),
    ("mps-failed", "cuda:805", "CUDA_ERROR_MPS_CONNECTION_FAILED"),
    ("not-permitted", "cuda:800", "CUDA_ERROR_NOT_PERMITTED"),
    ("not-licensed", "cuda:102", "CUDA_ERROR_DEVICE_NOT_LICENSED"),
    ("too-many-peers", "cuda:711", "CUDA_ERROR_TOO_MANY_PEERS"),
    ("no-peer-access", "cuda:217", "CUDA_ERROR_PEER_ACCESS_UNSUPPORTED"),
    ("peer-state", "hip:704", "hipErrorPeerAccessAlreadyEnabled"),
    ("bad-context", "cuda:201", "CUDA_ERROR_INVALID_CONTEXT"),
    ("no-ptx-compiler", "cuda:221", "CUDA_ERROR_JIT_COMPILER_NOT_FOUND"),
    ("bad-kernel-image", "cuda:218", "CUDA_ERROR_INVALID_PTX"),
    ("fabric-error", "cuda:220", "CUDA_ERROR_NVLINK_UNCORRECTABLE"),
    ("kernel-fault", "cuda:700", "CUDA_ERROR_ILLEGAL_ADDRESS"),
    ("watchdog", "cuda:702", "CUDA_ERROR_LAUNCH_TIMEOUT"),
    ("system-call-failed", "cuda:304", "CUDA_ERROR_OPERATING_SYSTEM"),
    ("unsupported", "level_zero:0x78000003", "ZE_RESULT_ERROR_UNSUPPORTED_FEATURE"),
    ("runtime-failed", "cuda:999", "CUDA_ERROR_UNKNOWN"),
    ("unknown-error", "cuda:12345", "12345"),
]

# Only a caller of the library can end a wait, so no command raises this code.
INTERRUPTED = "interrupted"
# A command is its own helper program, so only the library raises this code.
HELPER_MISSING = "helper-missing"

PRINTED = re.compile(
    r"^.*?: (note|warning|error): .* \[([a-z-]+)\]\n(?:.*: fix: .*\n)*", re.MULTILINE
)


def text_of(finding):
    return "\n".join(finding[part] or "" for part in ["message", "evidence", "fix"])


def findings_in(result):
    """Returns the code, severity and text of each finding, from the JSON or else from stderr."""
    if not result.out.startswith("{"):
        return [(line[2], line[1], line[0]) for line in PRINTED.finditer(result.err)]
    return [(each["code"], each["severity"], text_of(each)) for each in result.json["findings"]]


@pytest.fixture
def node(tmp_path):
    """The node has two sockets of two cores, which is quicker to write than the usual one."""
    return Node(tmp_path / "node", regular_cpus(packages=2, caches=1, cores=2, threads=1))


@pytest.mark.parametrize(
    ("code", "way", "severity", "status", "fact"), PROVOKED, ids=[row[0] for row in PROVOKED]
)
def test_a_fault_raises_its_code(node, code, way, severity, status, fact):
    result = way(node)
    found = [each for each in findings_in(result) if each[0] == code]
    assert found, result.out + result.err
    _, found_severity, text = found[0]
    assert (found_severity, result.status) == (severity, status), text
    assert fact in text


@pytest.mark.parametrize(("code", "error", "name"), EXPLAINED, ids=[row[0] for row in EXPLAINED])
def test_a_runtimes_error_is_explained_by_its_code(code, error, name):
    result = gpuseat("doctor", "--json", "--explain", error)
    ((found_code, severity, text),) = findings_in(result)
    assert (found_code, severity) == (code, "note")
    assert result.status == (2 if code == "unknown-error" else 0)
    assert name in text


def test_a_caller_can_interrupt_the_wait_for_a_lease(node):
    node.add_nvidia()
    # The third lease in tests/programs/lease.cpp has a callback that ends its wait.
    assert execute(BUILD / "bin/lease_test", env=node.env).out.split()[2] == INTERRUPTED


def test_a_library_without_its_program_warns(node):
    node.add_nvidia()
    shutil.copy(BUILD / "lib/libgpuseat.so.0", node.root)
    env = node.env | {"PATH": "", "LD_LIBRARY_PATH": str(node.root)}
    assert HELPER_MISSING in execute(BUILD / "bin/seat", env=env).json["findings"]


def test_every_code_of_the_catalogue_has_a_case():
    listed = re.findall(r"^\| `([^`]+)` \|", gpuseat("--findings").out, re.MULTILINE)
    # Only the Python package raises runtime-started, so tests/python/test_leases.py has its case.
    apart = {INTERRUPTED, HELPER_MISSING, "runtime-started"}
    assert {row[0] for row in PROVOKED + EXPLAINED} | apart == set(listed)
