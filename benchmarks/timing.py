"""These functions measure a command's run time and peak memory."""

import json
import subprocess
import time
from pathlib import Path
from typing import Any


def hyperfine(folder: Path, *words: str) -> list[dict[str, Any]]:
    export = folder / "hyperfine.json"
    subprocess.run(
        ["hyperfine", "--style", "none", "--export-json", export, *words],
        check=True,
        stderr=subprocess.DEVNULL,
    )
    results: list[dict[str, Any]] = json.loads(export.read_text())["results"]
    return results


def peak_mib(*command: str | Path, env: dict[str, str] | None = None) -> float:
    """Returns the command's peak resident memory in MiB.

    It uses GNU time, because the peak of a direct child of Python includes Python's own memory.
    """
    done = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command],
        env=env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )
    return int(done.stderr.split()[-1]) / 1024


def timed_json(*command: str | Path) -> tuple[float, Any]:
    start = time.perf_counter()
    text = subprocess.run(command, capture_output=True, check=True).stdout
    return time.perf_counter() - start, json.loads(text)
