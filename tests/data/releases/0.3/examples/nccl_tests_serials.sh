#!/bin/sh
# This example runs an unmodified program of nccl-tests 2.17.3 or later, and prints its figures with
# the serial number of each rank's card:
#
#   LAUNCHER="mpiexec -n 8" ./nccl_tests_serials.sh all_reduce_perf -b 1M -e 1G -f 4
#
# Run it in a folder that every node can write to. Without LAUNCHER, it starts one process.
set -eu
[ $# -gt 0 ] || { echo "Usage: [LAUNCHER=COMMAND] $0 PROGRAM [FLAGS]" >&2; exit 2; }

# Only the owner can read this folder. That matters, because nccl-tests copies the whole environment
# into its JSON. The audit's page leaves that copy out.
folder=$(mktemp -d "$PWD/nccl-tests.XXXXXX")
status=0
${LAUNCHER-} gpuseat run --record "$folder" "$@" -J "$folder/results.json" || status=$?
if [ ! -e "$folder/results.json" ]; then
  echo "$1 wrote no JSON. Check its output above, and that it has the flag -J." >&2
  exit 1
fi
gpuseat audit "$folder" --html "$folder/audit.html" || status=$?
echo "The records, the JSON and the audit's page are in $folder"
exit $status
