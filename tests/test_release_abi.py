"""These tests run binaries that were built against earlier releases with the current library."""

import re
import shutil

import pytest
from support.node import slurm_task
from support.program import BUILD, RELEASES, SANITIZE, compile_with, execute, need

LIBRARY = BUILD / "lib/libgpuseat.so.0"


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


def test_the_c_abi_is_kept(release, tmp_path):
    abidiff = need(shutil.which("abidiff"), "abigail-tools")
    assert "gpuseat_take_seat" in (release / "c.abi").read_text()
    assert ".debug_info" in execute("readelf", "--sections", LIBRARY).out
    (tmp_path / "only-c").write_text("[abi_whitelist]\n" + "\n".join(c_symbols(release)))
    flags = ["--no-added-syms", "--no-architecture", "--kmi-whitelist", tmp_path / "only-c"]
    done = execute(abidiff, *flags, release / "c.abi", LIBRARY)
    assert (done.status, done.err) == (0, ""), done.out


def c_symbols(release):
    return re.findall(r"(gpuseat_\w+)\(", (release / "include/gpuseat/gpuseat.h").read_text())


def built_for(release, tmp_path, compiler, *sources):
    compile_with(
        need(shutil.which(compiler), compiler),
        *SANITIZE,
        f"-I{release}/include",
        *([f"-J{tmp_path}"] if compiler == "gfortran" else []),
        *sources,
        f"-Wl,-rpath,{LIBRARY.parent}",
        LIBRARY,
        "-o",
        tmp_path / "seat",
    )
    return tmp_path / "seat"


@pytest.mark.parametrize(
    ("compiler", "sources"),
    [
        ("cc", ["examples/seat.c"]),
        ("gfortran", ["include/gpuseat/gpuseat.f90", "examples/seat.f90"]),
    ],
)
def test_c_and_fortran_binaries_keep_running(release, four, tmp_path, compiler, sources):
    program = built_for(release, tmp_path, compiler, *(release / name for name in sources))
    assert "selects device 2" in execute(program, env=four.env | slurm_task(2, 4)).out


def test_a_cpp_binary_finds_no_call_whose_layout_has_changed():
    exported = execute("nm", "--dynamic", "--defined-only", "--demangle", LIBRARY).out
    names = re.findall(r" T (gpuseat::.*)", exported)
    assert any("take_seat" in name for name in names)
    assert [name for name in names if "[abi:layout" not in name and "::CpuSet::" not in name] == []
