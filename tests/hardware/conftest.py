import os
import shutil

import pytest
from support.program import BASE_ENV, cuda_program, execute, need

FIELDS = ["index", "uuid", "pci.bus_id", "serial", "name"]


@pytest.fixture(scope="session", autouse=True)
def cards():
    """Returns nvidia-smi's description of each GPU."""
    need(shutil.which("nvidia-smi"), "an NVIDIA GPU")
    BASE_ENV.update(
        {name: os.environ[name] for name in ["LD_LIBRARY_PATH", "HOME"] if name in os.environ}
    )
    # By default Open MPI refuses to run as root, and looks for ssh even on a single node.
    BASE_ENV.update(
        OMPI_ALLOW_RUN_AS_ROOT="1",
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
        OMPI_MCA_plm_rsh_agent="false",
    )
    said = execute("nvidia-smi", f"--query-gpu={','.join(FIELDS)}", "--format=csv,noheader")
    return [dict(zip(FIELDS, line.split(", "), strict=True)) for line in said.out.splitlines()]


@pytest.fixture(scope="session")
def which_gpu(tmp_path_factory):
    return cuda_program("which_gpu", tmp_path_factory.mktemp("cuda"))


@pytest.fixture(scope="session")
def fill(tmp_path_factory):
    return cuda_program("fill", tmp_path_factory.mktemp("cuda"))


@pytest.fixture(scope="session")
def small_kernels(tmp_path_factory):
    return cuda_program("small_kernels", tmp_path_factory.mktemp("cuda"))
