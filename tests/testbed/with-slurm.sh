#!/bin/bash
# Usage: with-slurm.sh CMD...
# This script runs CMD against a real Slurm cluster of two nodes, node1 and node2. Each node has
# 2 sockets of 4 cores, and 4 fake GPUs. The script needs root, slurm-wlm, munge and iproute2.
# It uses private network, UTS, mount and PID namespaces, so only the loopback interface exists and
# every daemon exits when CMD does. These variables change the cluster:
#   TASK_PLUGIN=task/affinity  Slurm binds tasks to real CPUs. SOCKETS and CORES must then be no
#                              larger than this machine's.
#   NODE=DIR                   Both nodes have the hardware that Node.for_slurm() wrote to DIR, and
#                              Slurm binds tasks to its simulated CPUs.
#   SLURM_ROOT=DIR             The cluster uses the newer Slurm that unpack-slurm.sh put in DIR.
set -eu
SOCKETS=${SOCKETS:-2} CORES=${CORES:-4} PATH=$PATH:/usr/sbin
HALF=$((SOCKETS * CORES / 2))
[ "${IN_NS:-}" ] || IN_NS=1 exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc "$0" "$@"
unset IN_NS
if [ "${SLURM_ROOT:-}" ]; then
  mount -t overlay overlay -o "ro,lowerdir=$SLURM_ROOT/usr:/usr" /usr
  mount --bind "$SLURM_ROOT"/usr/lib/*/slurm-wlm /usr/lib/*/slurm-wlm
fi
D=$(mktemp -d /tmp/slurm.XXXXXX); chmod 755 "$D"
# Kill the daemons first, or they would write to their folder while it is being removed. The script
# does so only as process 1 of its PID namespace, where `kill -1` reaches nothing outside the
# namespace.
trap '[ $$ != 1 ] || { disown -a; kill -KILL -1 2>/dev/null || true; }; [ "${KEEP:-}" ] || rm -rf "$D"' EXIT
ip link set lo up; hostname node0
# Add a second address, because Slurm resolves names with AI_ADDRCONFIG, which fails if 127.0.0.1 is
# the only one.
ip addr add 127.0.0.2/8 dev lo
echo "127.0.0.1 localhost node0 node1 node2" >"$D/hosts"; mount --bind "$D/hosts" /etc/hosts
mkdir "$D/state" "$D/dev"
shape="Sockets=$SOCKETS CoresPerSocket=$CORES ThreadsPerCore=1 Gres=gpu:4" flags=
gpu_cores="0-$((HALF - 1)) 0-$((HALF - 1)) $HALF-$((2 * HALF - 1)) $HALF-$((2 * HALF - 1))"
if [ "${NODE:-}" ]; then
  shape=$(cat "$NODE/slurm") gpu_cores=$(cat "$NODE/gpu_cores") flags=$(cat "$NODE/gres_flags") TASK_PLUGIN=task/affinity
fi
minor=0
for cores in $gpu_cores; do
  mknod "$D/dev/nvidia$minor" c 195 $minor
  echo "Name=gpu File=$D/dev/nvidia$minor Cores=$cores $flags" >>"$D/gres.conf"
  minor=$((minor + 1))
done
[ -z "${SLURM_ROOT:-}" ] || echo CgroupPlugin=disabled >"$D/cgroup.conf"
# with-device-cgroup.sh sets DEVICE_CGROUP. Its namespace shows only the child cgroup that it
# created.
if [ "${DEVICE_CGROUP:-}" ]; then
  mount -t tmpfs tmpfs /sys/fs/cgroup
  for c in devices freezer; do mkdir /sys/fs/cgroup/$c; mount -t cgroup -o $c cgroup /sys/fs/cgroup/$c; done
  printf 'CgroupPlugin=cgroup/v1\nConstrainDevices=yes\n' >"$D/cgroup.conf"
  TASK_PLUGIN=task/cgroup${NODE:+,task/affinity}
fi
cat >"$D/slurm.conf" <<E
ClusterName=test
SlurmctldHost=node0(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$D/munge.sock
StateSaveLocation=$D/state
SlurmdSpoolDir=$D/spool.%n
TmpFS=$D/tmp.%n
SlurmctldPidFile=$D/ctld.pid
SlurmdPidFile=$D/%n.pid
SlurmctldLogFile=$D/ctld.log
SlurmdLogFile=$D/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=${TASK_PLUGIN:-task/none}
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
MpiDefault=none
SchedulerParameters=sched_min_interval=0
GresTypes=gpu
NodeName=node[1-2] NodeAddr=127.0.0.1,127.0.0.1 Port=17001-17002 RealMemory=1000 $shape
PartitionName=p Nodes=ALL Default=YES State=UP
E
export SLURM_CONF=$D/slurm.conf
mungekey -c -k "$D/munge.key"
munged -f --key-file="$D/munge.key" --socket="$D/munge.sock" --pid-file="$D/munge.pid" --log-file="$D/munge.log" --seed-file="$D/munge.seed"
slurmctld
if [ "${NODE:-}" ]; then
  mkdir -m 777 "$D/pretend"
  export PRETEND_DIR=$D/pretend PRETEND_CPUS=$(cat "$NODE/cpus") LD_PRELOAD=$NODE/pretend_cpus.so HWLOC_XMLFILE=$NODE/hwloc.xml
fi
for n in node1 node2; do mkdir "$D/spool.$n" "$D/tmp.$n"; unshare --uts sh -c "hostname $n; exec slurmd -N $n"; done
for _ in $(seq 50); do [ "$(sinfo -h -t idle -o %D)" = 2 ] && { "$@"; exit; }; sleep 0.2; done
tail -n 20 "$D"/*.log >&2; exit 1
