"""These functions run several ranks of tests/programs/small_kernels.cu on one real GPU."""

import contextlib
import subprocess

from .program import BASE_ENV, GPUSEAT


@contextlib.contextmanager
def sharing_ranks(program, launches, *flags, env=None):
    """Starts four ranks on one GPU, and yields them once each has a CUDA context.

    Each rank starts its work when its standard input closes.
    """
    options = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "text": True,
        "env": BASE_ENV | {"CUDA_VISIBLE_DEVICES": "0"} | (env or {}),
    }
    run = [GPUSEAT, "run", *flags, "--local-size", "4", "--local-rank"]
    with contextlib.ExitStack() as stack:
        ranks = [
            stack.enter_context(subprocess.Popen([*run, rank, program, str(launches)], **options))
            for rank in "0123"
        ]
        assert [rank.stdout.readline() for rank in ranks] == ["ready\n"] * 4
        yield ranks


def finish(ranks):
    """Lets the ranks run. Returns the slowest rank's seconds, and how many ranks used MPS."""
    for rank in ranks:
        rank.stdin.close()
    said = [rank.stdout.read().split() for rank in ranks]
    assert [rank.wait() for rank in ranks] == [0] * len(ranks)
    return max(float(seconds) for seconds, _ in said), sum(int(mps) for _, mps in said)
