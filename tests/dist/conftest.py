"""`make test-dist` runs these tests on the release files that `make dist` put in dist/."""

import pytest
from support.program import SOURCE, compile_with


@pytest.fixture(scope="session")
def built():
    def newest(pattern):
        return max((SOURCE / "dist").glob(pattern), key=lambda path: path.stat().st_mtime)

    return newest


@pytest.fixture
def unpacked(built, tmp_path):
    def unpack(arch, folder=tmp_path / "opt/gpuseat"):
        folder.mkdir(parents=True)
        compile_with("tar", "xf", built(f"*{arch}.tar.gz"), "--strip-components=1", "-C", folder)
        return folder

    return unpack
