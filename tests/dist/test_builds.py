import json
import re
import shlex
import shutil
import zipfile

import pytest
from support.flux import falling_node, real_flux, replayed_flux
from support.launch import has_namespaces, program
from support.node import slurm_task
from support.program import DATA, SOURCE, column, compile_with, execute, need
from support.smi import install_tool, nvidia_smi

WORK = SOURCE / "build/dist/x86_64"
SYSTEM = ["ld-linux-x86-64.so.2", "libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0"]


@pytest.fixture
def bare(tmp_path, four):
    """Provides a way to run a command in a tree of only glibc 2.28, libgcc and 4 mock GPUs."""
    need(has_namespaces(), "root and namespaces")
    sysroot = WORK / "tools/x86_64-conda-linux-gnu/sysroot"
    for folder in "lib64", "proc", "dev":
        (tmp_path / folder).mkdir()
    for name in [*SYSTEM, "librt.so.1", "libutil.so.1"]:
        shutil.copy(sysroot / "lib64" / name, tmp_path / "lib64")
    shutil.copy(WORK / "tools/lib/libgcc_s.so.1", tmp_path / "lib64")
    shutil.copy(DATA / "releases/0.1/node.xml", tmp_path)
    (tmp_path / "dev/null").touch()
    enter = 'mount --bind /dev/null "$0/dev/null"; mount -t proc proc "$0/proc"; exec chroot "$0" "$@"'

    def run(*words, **variables):
        env = {"GPUSEAT_SYSROOT": f"/{four.root.name}", "PATH": "/usr/sbin:/usr/bin"} | variables
        return execute("unshare", "--mount", "sh", "-c", enter, tmp_path, *words, env=env)

    return run


def check_commands(bare, gpuseat, four):
    planned = bare(gpuseat, "plan", "-n", 3, "--machine", "/node.xml", "--json")
    released = json.loads((DATA / "releases/0.1/plan.json").read_text())
    assert column(planned.json["seats"], "cpus") == column(released["seats"], "cpus"), planned.err

    def visible(said):
        assert said.status == 0, said.err
        return [gpu["pci"] for gpu in said.gpus if gpu["ordinal"] is not None]

    assert visible(bare(gpuseat, "run", gpuseat, "--json", **slurm_task(2, 4))) == four.pci(2)
    assert len(visible(bare(gpuseat, "lease", "--gpus", 2, gpuseat, "--json"))) == 2


def test_the_tarball_in_a_bare_tree(bare, unpacked, four):
    unpacked("x86_64")
    check_commands(bare, "/opt/gpuseat/bin/gpuseat", four)


def test_the_tarball_makes_the_hardware_report(unpacked, node):
    node.add_nvidia()
    tool = install_tool(node, "nvidia-smi", nvidia_smi(node.pci(0), ["X"], [("0-7,16-23", "0")]))
    gpuseat = unpacked("x86_64") / "bin/gpuseat"
    said = execute(gpuseat, "doctor", "--run", "--report", env=node.env | tool)
    assert "Total: 10 agree, 0 differ, 0 not compared." in said.out


@pytest.mark.parametrize("cluster", [replayed_flux, real_flux], ids=["replayed", "real"])
def test_the_tarballs_flux_plugin_seats_tasks(unpacked, tmp_path, monkeypatch, cluster):
    prefix, node = unpacked("x86_64"), falling_node(tmp_path / "node")
    monkeypatch.setattr("support.flux.PLUGIN", prefix / "lib/gpuseat/gpuseat.lua")
    with cluster(node, tmp_path) as flux:
        job = "-N1 -n4 --exclusive"
        done = flux(job, "probe", plugin="", option="on")
        assert (column(done.ranks, "seat"), done.err) == (["0/4", "1/4", "2/4", "3/4"], "")
        assert done.ranks == flux(job, f"{prefix}/bin/gpuseat run probe").ranks


def test_the_wheel_in_a_bare_tree(bare, built, tmp_path, four):
    python = tmp_path / "python"
    shutil.copytree(WORK / "python3.11", python, symlinks=True)
    assert list(python.rglob("*hwloc*")) == []
    shutil.copy(wheel := built("*cp311*manylinux_2_28_x86_64.whl"), tmp_path)
    pip = ["/python/bin/python3.11", "-m", "pip", "install", "--no-index", f"/{wheel.name}"]
    (tmp_path / "tmp").mkdir()
    installed = bare(*pip)
    assert installed.status == 0, installed.err
    check_commands(bare, "/python/bin/gpuseat", four)
    script = "import gpuseat; print(len(gpuseat.plan(3, machine='/node.xml').seats))"
    assert bare(pip[0], "-c", script).out == "3\n"


def test_auditwheel_confirms_the_tag(built):
    wheel = built("*cp311*manylinux_2_28_x86_64.whl")
    said = " ".join(execute(WORK / "python3.11/bin/auditwheel", "show", wheel).out.split())
    assert int(re.search(r'platform tag: "manylinux_2_(\d+)_x86_64"', said)[1]) <= 28
    assert any(name.endswith("licenses/hwloc") for name in zipfile.ZipFile(wheel).namelist())


def test_no_binary_looks_for_libraries_where_it_was_built(unpacked):
    prefix = unpacked("x86_64")
    for file in [prefix / "bin/gpuseat", prefix / "lib/gpuseat/flux-task", *prefix.rglob("*.so*")]:
        assert "path:" not in execute("readelf", "--dynamic", file).out, file


def test_a_cpp_program_of_another_compiler_uses_the_tarballs_library(unpacked, here, tmp_path):
    prefix, app = unpacked("x86_64"), tmp_path / "seat"
    link = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lgpuseat"]
    compile_with("c++", f"-I{prefix}/include", SOURCE / "examples/seat.cpp", *link, "-o", app)
    failed = execute(app, env=here.env)
    assert (failed.status, "GPU or driver here" in failed.err) == (1, True)
    assert "selects device 1" in execute(app, env=here.add_nvidias(2).env | slurm_task(1, 2)).out


@pytest.mark.parametrize("kind", ["rpm", "deb"])
def test_a_package_in_a_bare_tree(bare, built, tmp_path, four, kind):
    if kind == "deb":
        compile_with("dpkg-deb", "--extract", built("*amd64.deb"), tmp_path)
        assert "(>= 2.28)" in execute("dpkg-deb", "--field", built("*amd64.deb"), "Depends").out
    else:
        rpm = built("*x86_64.rpm")
        compile_with("sh", "-c", 'rpm2cpio "$0" | cpio -idD "$1"', rpm, tmp_path)
        assert (tmp_path / "usr/lib64/libgpuseat.so.0").exists()
        ties = execute("rpm", "-qp", "--provides", "--requires", rpm).out
        assert not re.search("hwloc|pkg-config", ties)
    check_commands(bare, "/usr/bin/gpuseat", four)
    (plugin,) = tmp_path.glob("usr/lib*/gpuseat/gpuseat.lua")
    assert all(plugin.with_name(helper).exists() for helper in ["flux-task", "flux_wrap.so"])


def test_the_module_file_follows_the_install(unpacked):
    prefix = unpacked("x86_64")
    modulecmd = need(shutil.which("modulecmd"), "Environment Modules")
    script = f'eval "$({modulecmd} sh load gpuseat)"; command -v gpuseat; pkg-config --exists gpuseat'
    said = execute("sh", "-c", script, env={"MODULEPATH": f"{prefix}/share/gpuseat/modulefiles"})
    assert (said.status, said.out) == (0, f"{prefix}/bin/gpuseat\n")


def test_aarch64_passes_the_unit_tests_and_the_plan_checks(unpacked, tmp_path):
    work = WORK.with_name("aarch64")
    tools = work / "tools/aarch64-conda-linux-gnu"
    program("qemu-aarch64")
    compile_with("cmake", "-DGPUSEAT_TESTS=ON", work / "build")
    compile_with("cmake", "--build", work / "build", "--target", "unit_tests")
    (compilers,) = work.glob("tools/lib/gcc/aarch64-*/*")
    env = {"QEMU_LD_PREFIX": f"{tools}/sysroot", "QEMU_SET_ENV": f"LD_LIBRARY_PATH={compilers}"}
    emulated = [SOURCE / "tests/testbed/with-aarch64.sh"]
    need(execute(*emulated, "true").status == 0, "Linux 6.7, for a binfmt_misc of its own")
    said = execute(*emulated, work / "build/bin/unit_tests", "--gtest_brief=1", env=env, timeout=900)
    assert (said.status, "PASSED" in said.out) == (0, True), said.out + said.err
    shared = SOURCE.parent / "shared"
    need(shared.exists(), "the reference checks")
    # The reference checks clear the environment, so this wrapper script restores the variables that
    # qemu needs.
    gpuseat = tmp_path / "gpuseat"
    words = ["env", *map("=".join, env.items()), str(unpacked("aarch64") / "bin/gpuseat")]
    gpuseat.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    gpuseat.chmod(0o755)
    for check, *files in [["plans.py", *shared.glob("machines/*.xml")], ["links.py"]]:
        said = execute(*emulated, shared / "checks" / check, gpuseat, *files, timeout=900)
        assert said.status == 0, said.out + said.err
        print(said.out)
