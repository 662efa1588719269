"""`make test-packages` runs these tests. They take minutes, as they build the packages."""

import os

import pytest
from support.program import BASE_ENV, SOURCE, compile_with


@pytest.fixture(scope="session", autouse=True)
def _settings_of_pip_and_the_compiler_cache():
    BASE_ENV.update(
        {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("GPUSEAT_", "CUDA_VISIBLE"))
        }
    )


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    """Installs gpuseat, moves the installation to another folder, and returns that folder."""
    first = tmp_path_factory.mktemp("install") / "first"
    compile_with("cmake", "--install", SOURCE / "build/release", "--prefix", first)
    return first.rename(first.with_name("moved"))
