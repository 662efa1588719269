#!/bin/bash
# with-slurm.sh CMD...: run CMD against a real two-node Slurm (node1, node2; each 2 sockets x 4 cores, 4 fake GPUs).
# Needs root, slurm-wlm, munge, iproute2. Private net/uts/mount/pid namespaces: only loopback exists, and every daemon ends with CMD.
# TASK_PLUGIN=task/affinity binds for real; SOCKETS and CORES must then be no more than this machine has.
set -eu
SOCKETS=${SOCKETS:-2} CORES=${CORES:-4} PATH=$PATH:/usr/sbin
HALF=$((SOCKETS * CORES / 2))
[ "${IN_NS:-}" ] || IN_NS=1 exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc "$0" "$@"
unset IN_NS
D=$(mktemp -d /tmp/slurm.XXXXXX); chmod 755 "$D"
# The daemons end first, or they would write while their folder is removed. As process 1, -1 is this namespace alone.
trap '[ $$ != 1 ] || { disown -a; kill -KILL -1 2>/dev/null || true; }; [ "${KEEP:-}" ] || rm -rf "$D"' EXIT
ip link set lo up; hostname node0
ip addr add 127.0.0.2/8 dev lo  # Slurm resolves with AI_ADDRCONFIG, which fails when 127.0.0.1 is the only address
echo "127.0.0.1 localhost node0 node1 node2" >"$D/hosts"; mount --bind "$D/hosts" /etc/hosts
mkdir "$D/state" "$D/dev"
for i in 0 1 2 3; do mknod "$D/dev/nvidia$i" c 195 $i; done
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
GresTypes=gpu
NodeName=node[1-2] NodeAddr=127.0.0.1,127.0.0.1 Port=17001-17002 Sockets=$SOCKETS CoresPerSocket=$CORES ThreadsPerCore=1 RealMemory=1000 Gres=gpu:4
PartitionName=p Nodes=ALL Default=YES State=UP
E
cat >"$D/gres.conf" <<E
Name=gpu File=$D/dev/nvidia[0-1] Cores=0-$((HALF - 1))
Name=gpu File=$D/dev/nvidia[2-3] Cores=$HALF-$((2 * HALF - 1))
E
export SLURM_CONF=$D/slurm.conf
mungekey -c -k "$D/munge.key"
munged -f --key-file="$D/munge.key" --socket="$D/munge.sock" --pid-file="$D/munge.pid" --log-file="$D/munge.log" --seed-file="$D/munge.seed"
slurmctld
for n in node1 node2; do mkdir "$D/spool.$n" "$D/tmp.$n"; unshare --uts sh -c "hostname $n; exec slurmd -N $n"; done
for _ in $(seq 50); do [ "$(sinfo -h -t idle -o %D)" = 2 ] && { "$@"; exit; }; sleep 0.2; done
tail -n 20 "$D"/*.log >&2; exit 1
