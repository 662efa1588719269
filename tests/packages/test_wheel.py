import sys

from support.program import SOURCE, compile_with, execute


def fresh_venv(folder, *requirement):
    compile_with(sys.executable, "-m", "venv", "--system-site-packages", folder)
    compile_with(folder / "bin/pip", "install", *requirement)
    return folder / "bin"


def test_the_package_in_a_fresh_venv(tmp_path):
    builder = fresh_venv(tmp_path / "builder", "--quiet", "build")
    # The wheel is built from the source distribution, which shows that the latter is complete.
    compile_with(builder / "python", "-m", "build", "--sdist", "--outdir", tmp_path, SOURCE)
    (sdist,) = tmp_path.glob("gpuseat-*.tar.gz")
    # This wheel is not optimised, which saves minutes. `make test-dist` tests the optimised one.
    quick = ["--quiet", "--no-deps", "--config-settings=cmake.define.CMAKE_CXX_FLAGS_RELEASE=-O0"]
    compile_with(builder / "pip", "wheel", *quick, "--wheel-dir", tmp_path, sdist)
    scripts = fresh_venv(tmp_path / "venv", *tmp_path.glob("gpuseat-*.whl"), "mpi4py>=4.1")
    for command in [[scripts / "gpuseat"], [scripts / "python", "-m", "gpuseat"]]:
        assert (
            "4 ranks on 8 NVIDIA GPUs"
            in execute(*command, "plan", "-n", 4, "--machine", "example:eight-gpu").out
        )
    # Set --basetemp, because in its default folder pytest would spend minutes removing the files of
    # earlier runs.
    flags = ["-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "tests"]
    tested = execute(scripts / "python", "-m", "pytest", *flags, SOURCE / "tests/python")
    assert tested.status == 0, tested.out
