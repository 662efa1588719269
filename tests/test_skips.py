"""These tests check that CI fails on a skip whose reason is not in allowed-skips.txt."""

import shutil
import sys

import pytest
from support.program import SOURCE, execute


@pytest.mark.parametrize(
    ("body", "fails_in_ci"),
    [
        ("def test_b(): pytest.skip('no reason')", True),
        ("pytest.importorskip('no_such_module')", True),
        ("def test_b(): pytest.skip('needs nvcc')", False),
        ("@pytest.mark.xfail\ndef test_b(): assert False", False),
    ],
)
def test_an_unlisted_skip_fails_only_in_ci(body, fails_in_ci, tmp_path):
    shutil.copy(SOURCE / "tests/conftest.py", tmp_path)
    (tmp_path / "test_a.py").write_text("def test_a(): pass\n")
    (tmp_path / "test_b.py").write_text(f"import pytest\n{body}\n")
    env = {"PYTHONPATH": str(SOURCE / "tests"), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    assert execute(sys.executable, "-m", "pytest", tmp_path, env=env).status == 0
    in_ci = execute(sys.executable, "-m", "pytest", tmp_path, env=env | {"CI": "true"})
    assert (in_ci.status != 0, "allowed-skips.txt" in in_ci.out) == (fails_in_ci, fails_in_ci)
