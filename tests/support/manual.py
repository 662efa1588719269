"""This module builds the settings in which the manual's examples run. See test_manual.py.

To add a setting, write a generator function with the decorator `@setting`. It gets a Stage,
prepares it, and yields a function that runs a shell script and returns its Result. An example names
the setting by the function's name, with hyphens for underscores.
"""

import contextlib
import functools
import shlex
import sys

from .flux import PLUGIN, REPLAY, falling_node
from .launch import mpiexec, program
from .leases import Jobs, gpus_of, use
from .node import Node
from .program import BASE_ENV, GPUSEAT, SOURCE, Result, execute
from .programs import Python
from .slurm import WAIT_NOTICE, plugin_for, slurm_on
from .tree import regular_cpus

TRAIN = SOURCE / "tests/programs/train.py"
SETTINGS = {}


def setting(function):
    SETTINGS[function.__name__.replace("_", "-")] = contextlib.contextmanager(function)
    return function


class Stage:
    """A Stage is an empty working folder on a simulated node of two sockets with eight cores each.

    The node has no GPU until a setting adds some.
    """

    def __init__(self, root):
        self.root, self.work, self.bin = root, root / "work", root / "bin"
        self.node = Node(root / "node", regular_cpus(threads=1))
        self.path = [self.bin, GPUSEAT.parent, BASE_ENV["PATH"]]
        self.work.mkdir()
        self.bin.mkdir()

    def add_command(self, file, *words):
        file.write_text(f'#!/bin/sh\nexec {shlex.join(map(str, words))} "$@"\n')
        file.chmod(0o755)

    def add_programs(self):
        """Adds `./app` and `python train.py`, and returns that Python, which has no packages."""
        python = Python(self.root / "venv")
        self.path.insert(0, python.path.parent)
        (self.work / "train.py").symlink_to(TRAIN)
        (self.work / "app").write_text(
            f"#!{sys.executable} -S\nimport runpy\nrunpy.run_path({str(TRAIN)!r})\n"
        )
        (self.work / "app").chmod(0o755)
        return python

    def search_path(self):
        return ":".join(map(str, self.path))

    def command(self, script):
        """Returns a command that runs `script` in the working folder, with the stage's PATH."""
        return ["env", "-C", str(self.work), f"PATH={self.search_path()}", "bash", "-c", script]

    def shell(self, env=None):
        env = self.node.env | self.node.pretend_cpus() | (env or {})
        return lambda script: execute(*self.command(script), env=env)

    @contextlib.contextmanager
    def slurm(self):
        with slurm_on(self.node) as launch:

            def shell(script):
                done = launch(shlex.join(self.command(script)))
                return Result(done.status, WAIT_NOTICE.sub("", done.out), done.err)

            yield shell


@setting
def no_gpu(stage):
    """The node has no GPU, and the folder is empty. This is the default setting."""
    yield stage.shell()


@setting
def four_gpus(stage):
    """The node has four healthy NVIDIA GPUs, two on each socket."""
    stage.node.add_nvidias(4)
    stage.add_programs()
    yield stage.shell()


@setting
def mpi(stage):
    """This is four-gpus with the real `mpiexec` of Open MPI."""
    stage.node.add_nvidias(4)
    stage.add_programs()
    stage.add_command(stage.bin / "mpiexec", *mpiexec("openmpi"))
    yield stage.shell(stage.node.for_hwloc())


@setting
def slurm(stage):
    """A real Slurm has node1 and node2, which are both the node of four-gpus."""
    stage.node.add_nvidias(4)
    stage.add_programs()
    with stage.slurm() as shell:
        yield shell


@setting
def slurm_plugin(stage):
    """This is the setting slurm, with gpuseat's plugin in plugstack.conf."""
    entry = f"optional {plugin_for(stage.root, newer=False)} program={GPUSEAT}"
    with SETTINGS["slurm"](stage) as shell:
        shell(f"echo {entry} >$(dirname $SLURM_CONF)/plugstack.conf")
        yield shell


@setting
def flux(stage):
    """A replayed Flux with the plugin has two nodes, whose GPU 0 is near their last NUMA node."""
    stage.node = falling_node(stage.root / "falling")
    stage.add_programs()
    stage.path.insert(0, REPLAY)
    program("lua5.1")
    yield stage.shell({"FLUX_SHELL_RC_PATH": str(PLUGIN.parent)})


@setting
def slow_gpu(stage):
    """This is four-gpus, but GPU 2 computes at under half the speed of the others."""
    stage.node.add_nvidias(4).gpus[2]["gflops"] = 30000
    yield stage.shell()


@setting
def no_driver(stage):
    """The node has an NVIDIA card on its PCI bus, and no kernel driver for it."""
    stage.node.add_pci(0x1A, 0x10DE, 0x2330, 0x0302, 0, None)
    yield stage.shell()


@setting
def cpu_torch(stage):
    """The node has one healthy GPU, but `python` has a build of PyTorch without GPU support."""
    stage.node.add_nvidia()
    stage.add_programs().add_torch("2.8.0+cpu", gpus=0)
    yield stage.shell()


@contextlib.contextmanager
def busy_lease(stage):
    """Leases GPUs 0 and 1 to a busy job, and yields a function that starts further leases."""
    stage.node.add_nvidias(4)
    stage.node.gpus[0]["busy"] = stage.node.gpus[1]["busy"] = 97
    stage.add_programs()
    (stage.root / "finetune.py").write_text(
        "import os, signal\nprint(os.environ['CUDA_VISIBLE_DEVICES'], flush=True)\nsignal.pause()\n"
    )
    with Jobs(stage.node) as jobs:
        start = functools.partial(jobs.start, env={"PATH": stage.search_path()}, cwd=stage.root)
        job = start("--gpus", 2, "python", "finetune.py")
        assert gpus_of(job) == "0,1"
        for gpu in 0, 1:
            use(stage.node, job.pid, 62, gpu)
        yield start


@setting
def leases(stage):
    """This is four-gpus, and a job has leased GPUs 0 and 1, on which it is busy."""
    with busy_lease(stage):
        yield stage.shell()


@setting
def lease_queue(stage):
    """This is the setting leases, and a second job waits for all four GPUs."""
    with busy_lease(stage) as start:
        assert "[waiting]" in start("--gpus", 4, "python", "train.py").stderr.readline()
        yield stage.shell()
