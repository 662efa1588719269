#!/bin/sh
# Usage: with-aarch64.sh CMD...
# This script runs CMD in a namespace where every aarch64 program starts under qemu-user, including
# the child processes that gpuseat execs. Since Linux 6.7 a user namespace has its own binfmt_misc,
# so the machine's binfmt_misc is not changed.
set -eu
[ "${IN_NS:-}" ] || IN_NS=1 exec unshare --map-root-user --mount "$0" "$@"
unset IN_NS
mount -t binfmt_misc binfmt_misc /proc/sys/fs/binfmt_misc
# Match files whose ELF header has the machine type 183 (0xb7, aarch64) at offset 18.
printf '%s\n' ":aarch64:M:18:\xb7\x00::$(command -v qemu-aarch64):" >/proc/sys/fs/binfmt_misc/register
exec "$@"
