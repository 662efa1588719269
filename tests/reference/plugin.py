#!/usr/bin/python3
"""This script checks that the Slurm plugin binds ranks exactly as `gpuseat run` does.

It runs each srun line of the reference check launches.py both ways.

Usage: plugin.py GPUSEAT SHARED. SLURM_ROOT selects a newer Slurm, as it does for launches.py.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from support.slurm import plugin_for

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(sys.argv[2], "checks").resolve()))
import launches  # noqa: E402

SHAPE = 4, 16, 2, [3, 2, 1, 0]


def seats(ranks):
    """Returns each rank's CPUs and variables, except GPUSEAT_OWNER, which holds the job ID."""
    return [(rank.cpus, rank.env | {"GPUSEAT_OWNER": ""}) for rank in ranks]


class BothWays(launches.Bench):
    compared = 0

    def launch(self, line, ranks=None):
        wrapper = re.search(f"{re.escape(self.run)}(.*) {self.probe}$", line)
        if "--multi-prog" in line:
            # The plugin binds every program of a --multi-prog step, so compare only the ranks that
            # the original line runs under `gpuseat run`.
            alike = self.count
            others = [line.replace("--multi-prog", "--gpuseat --multi-prog")]
            (self.node.root / "bare").write_text(
                f"0-{self.count - 1} {self.probe}\n* {self.probe}\n"
            )
            others.append(others[0].replace("/programs", "/bare"))
        elif "srun" in line and wrapper:
            alike = None
            option = f"--gpuseat='{wrapper[1].strip()}'"
            others = [
                f"{line[: wrapper.start()]}{option} {self.probe}",
                f"{line[: wrapper.start()]}--gpuseat {wrapper[0]}",
                f"{line[: wrapper.start()]}{option} {self.run} {self.probe}",
            ]
        else:
            return super().launch(line, ranks)
        results = [seats(super(BothWays, self).launch(each, ranks))[:alike] for each in others]
        wrapped = super().launch(line, ranks)
        for each, result in zip(others, results, strict=True):
            if result != seats(wrapped)[:alike]:
                raise RuntimeError(f"other seats with: {each}")
        BothWays.compared += 1
        return wrapped


def main():
    gpuseat = os.path.abspath(sys.argv[1])
    if "SLURM_CONF" in os.environ and "NODE" in os.environ:
        entry = f"required {os.environ['PLUGIN']} program={gpuseat}\n"
        Path(os.environ["SLURM_CONF"]).with_name("plugstack.conf").write_text(entry)
        launches.Bench = BothWays
        failed = launches.judge(launches.Node(Path(os.environ["NODE"]), *SHAPE), gpuseat, [])
        print(f"{BothWays.compared} srun lines give the same seats through the plugin")
        return failed or BothWays.compared == 0
    with tempfile.TemporaryDirectory() as folder:
        probe = launches.Node(Path(folder), *SHAPE).make().root / "probe"
        probe.write_text(launches.PROBE)
        probe.chmod(0o755)
        plugin = plugin_for(Path(folder), newer=bool(os.environ.get("SLURM_ROOT")))
        env = {"NODE": folder, "PLUGIN": str(plugin), "PATH": os.environ["PATH"] + ":/usr/sbin"}
        command = [launches.TESTBED / "with-slurm.sh", sys.executable, *sys.argv]
        return subprocess.run(command, env=os.environ | env, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
