"""These tests run the container recipe of docs/sharing.md with real podman, under a real kernel.

The emulated node has two NUMA nodes. GPUs 0 and 1 are near the CPUs 0 and 1, and GPUs 2 and 3 are
near the CPUs 2 and 3. Another job holds GPU 0 throughout.
"""

import shutil
import signal

import pytest
from support.program import BUILD, SOURCE, column, need
from support.vm import boot_once

SHAPE = {"CORES": "2", "THREADS": "1", "NUMA": "2", "GPUS": "0 0 1 1", "MEMORY": "768 768"}
TOOLS = ["podman", "crun", "catatonit", "pgrep"]

PRELUDE = r"""
# The guest has no network, so the image is a folder that borrows this machine's /usr.
mkdir -p /run/image /run/shared /etc/cdi
ln -s usr/bin usr/lib usr/lib64 /run/image
# The guest has no systemd either. Compiling a seccomp filter would take seconds under emulation.
export CONTAINERS_CONF=/run/containers.conf CONTAINERS_STORAGE_CONF=/run/storage.conf
cat >$CONTAINERS_CONF <<END
[containers]
netns = "none"
log_driver = "k8s-file"
seccomp_profile = "unconfined"
volumes = ["/usr:/usr:ro", "/run/shared:/shared"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
END
cat >$CONTAINERS_STORAGE_CONF <<END
[storage]
driver = "vfs"
graphroot = "/run/podman-graph"
runroot = "/run/podman-state"
END
# These variables make podman start sooner under emulation.
export GOMAXPROCS=1 GOGC=off

# This file numbers the GPUs in PCI order, as `nvidia-ctk cdi generate` does. The numbers of their
# device files are in another order.
files=($(awk '/Minor/ { print "/dev/nvidia" $3 }' /proc/driver/nvidia/gpus/*/information))
mount -t tmpfs tmpfs /etc/cdi
cat >/etc/cdi/nvidia.yaml <<END
cdiVersion: 0.5.0
kind: nvidia.com/gpu
containerEdits: {deviceNodes: [{path: /dev/nvidiactl}, {path: /dev/nvidia-uvm}]}
devices:
END
for n in 0 1 2 3; do
  echo "- {name: '$n', containerEdits: {deviceNodes: [{path: ${files[n]}}]}}"
done >>/etc/cdi/nvidia.yaml

set -o pipefail
# `keep NAME COMMAND...` runs a command, and saves its result under that name.
keep() { "${@:2}" >$OUT/$1.out 2>$OUT/$1.err; echo $? >$OUT/$1.status; }
# `when_up COMMAND...` runs a command once a container has printed a line, which it passes on.
when_up() { read -r line && echo "$line" && "$@"; }
# A container runs $show to print its GPUs' device files and its CPUs.
show='echo /dev/nvidia[0-9]* $(grep Cpus_allowed_list /proc/self/status | cut -f2)'

# This job holds GPU 0 until the guest ends.
read -r < <(gpuseat lease --note other sh -c 'echo; exec sleep 3600' 2>&1)

# The speed of emulation varies, so the time limits follow how long the first container took to
# start. That one is the slowest, because it reads podman's files from the host.
while_two_gpus() {
  echo $((SECONDS + 2)) >/run/limit
  keep during_two_gpus gpuseat who --json
  touch /run/shared/end
}
two_gpus() {
  SECONDS=0
  GPUSEAT_GPUS=2 recipe "$show; until [ -e /shared/end ]; do sleep 0.2; done; exit 3" |
    when_up while_two_gpus
}

# This runs beside the container that ignores SIGTERM, since both mostly wait for their limits.
# podman's own --timeout only keeps a failure from hanging the guest.
first_process() {
  local limit=$(</run/limit)
  podman run --rm --network host --env-host --timeout $((3 * limit + 15)) \
    --device nvidia.com/gpu=3 -v "$BUILD:$BUILD:ro" -v /standin.tsv:/standin.tsv:ro \
    --rootfs /run/image gpuseat lease --time $limit sh -c 'echo up; exec sleep 602' |
    when_up while_first_process
}
while_first_process() {
  keep during_first_process gpuseat who --json
  keep pid_of_sleep pgrep -fx 'sleep 602'
}
ignores_sigterm() {
  GPUSEAT_TIME=$(</run/limit) recipe "trap '' TERM; $show; exec sleep 601" |
    when_up keep first_process first_process
}
"""

COMMANDS = {
    "device_files": "echo ${files[*]}",
    "two_gpus": "two_gpus",
    "after_two_gpus": "gpuseat who --json",
    "ignores_sigterm": "ignores_sigterm",
    "survivors": "pgrep -afx 'sleep 601'",
    "at_the_end": "gpuseat who --json",
}


def recipe():
    """Returns a shell function that runs the documented line, with its argument as the program."""
    lines = (SOURCE / "docs/sharing.md").read_text().splitlines()
    (line,) = [each for each in lines if each.startswith("gpuseat lease") and "podman run" in each]
    line = line.replace("IMAGE", '--rootfs /run/image sh -c "$PROGRAM"')
    return f"recipe() {{\nPROGRAM=$1 {line}\n}}\n"


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    for tool in TOOLS:
        need(shutil.which(tool), f"{tool}, which tests/testbed/fetch-kernel installs")
    prelude = f"BUILD='{BUILD}'\n{recipe()}{PRELUDE}"
    return boot_once(tmp_path_factory, SHAPE, prelude, COMMANDS, label="containers")


def users(who, key):
    """Returns, for each GPU in the output of `who`, a field of each of its users."""
    return [column(gpu["users"], key) for gpu in who.gpus]


@pytest.mark.parametrize(
    ("name", "gpus", "cpus"), [("two_gpus", [2, 3], "2-3"), ("ignores_sigterm", [1], "1")]
)
def test_a_container_has_exactly_the_leased_gpus_and_cpus(guest, name, gpus, cpus):
    files = guest["device_files"].out.split()
    assert guest[name].out.split() == [*sorted(files[gpu] for gpu in gpus), cpus], guest[name].err


def test_the_lease_lasts_as_long_as_the_container(guest):
    assert users(guest["during_two_gpus"], "leased") == [[True], [], [True], [True]]
    assert users(guest["after_two_gpus"], "note") == [["other"], [], [], []]


def test_the_exit_status_is_the_containers(guest):
    assert guest["two_gpus"].status == 3, guest["two_gpus"].err


def test_a_time_limit_ends_a_container_that_ignores_sigterm(guest):
    assert guest["survivors"].out == ""
    # Only SIGHUP can have ended the container, since podman can't forward SIGKILL. Under emulation,
    # podman itself may still be cleaning up five seconds later, and then it gets SIGKILL.
    ended = guest["ignores_sigterm"]
    assert ended.status - 128 in {signal.SIGHUP, signal.SIGKILL}, ended.err
    assert users(guest["at_the_end"], "note") == [["other"], [], [], []]


def test_a_time_limit_holds_when_gpuseat_is_the_first_process(guest):
    assert guest["first_process"].status == 128 + signal.SIGTERM, guest["first_process"].err


def test_who_gives_the_hosts_pid_for_a_lease_in_a_container(guest):
    assert users(guest["during_first_process"], "pid")[3] == [int(guest["pid_of_sleep"].out)]
