"""These benchmarks measure `gpuseat audit` on the records of large jobs."""

import os
import shlex
import shutil
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from figure import Figure
from support.browser import drawn
from support.program import GPUSEAT
from support.records import make_record, write_lines, write_records
from timing import hyperfine, peak_mib


def job(size: int) -> Iterator[dict[str, Any]]:
    return (make_record(rank, size, speed=48 + rank % 5) for rank in range(size))


def medians(folder: Path, *commands: str) -> list[float]:
    """Returns each command's median run time.

    The commands run alternately, so that a period of high load slows all of them equally.
    """
    os.sync()
    rounds = [[run["median"] for run in hyperfine(folder, "-r", "1", *commands)] for _ in range(5)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def audit(folder: Path) -> Iterator[Figure]:
    files = write_records(folder / "files", job(100_000))
    cat = f"find {shlex.quote(str(files))} -type f -exec cat {{}} +"
    theirs, ours = medians(folder, cat, shlex.join([str(GPUSEAT), "audit", str(files)]))
    yield Figure(f"100,000 files: {ours:.2f} s over cat's {theirs:.2f}", ours / theirs, 2)
    shutil.rmtree(files)

    page = folder / "page.html"
    commands = [
        [
            str(GPUSEAT),
            "audit",
            str(write_lines(folder / str(size), job(size))),
            "--html",
            str(page),
        ]
        for size in [100_000, 1_000_000]
    ]
    small, large = medians(folder, *map(shlex.join, commands))
    yield Figure(f"a million lines: {large:.1f} s over 100,000's {small:.2f}", large / small, 12)
    subprocess.run(commands[0], capture_output=True, check=False)
    yield Figure("MB of HTML for 100,000", page.stat().st_size / 1e6, 20)
    yield Figure("MiB at the peak, for a million", peak_mib(*commands[1]), 1024)
    print(f"  The page of a million has {page.stat().st_size / 1e6:.1f} MB")
    alike = 125_000 * ("(125000 nodes alike)" in drawn(page))
    yield Figure("nodes that the page, in Chromium, says are alike", alike, 125_000, True)
