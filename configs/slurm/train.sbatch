#!/bin/bash
# Runs a server and a trainer on every node, and ends the servers when the trainers are done.
#
#   sbatch --nodes=PARTS configs/slurm/train.sbatch DATA_SET TRAINER [ARGUMENT...]
#
# DATA_SET is a folder that all nodes see, or an s3:// address, whose parts go to the nodes' own disks.
# The trainer finds its node's server in HOPFEED_URL, and its rank in RANK and WORLD_SIZE.
#SBATCH --job-name=hopfeed
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=16
# shellcheck disable=SC2016 # the single-quoted variables are those of each task
set -euo pipefail

export DATA_SET=${1:?give the partitioned data set, then the command of the trainer}
shift
export PORT=${PORT:-$((20000 + SLURM_JOB_ID % 10000))}
PEERS=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed "s/\$/:$PORT/" | paste -sd,)
HOPFEED_TOKEN=$(od -An -N24 -tx1 /dev/urandom | tr -d ' \n') # other users' jobs share the network
export PEERS HOPFEED_TOKEN

# srun does not take the job's cores for its own in every version, and would give each task one.
step=(srun --overlap --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK")

"${step[@]}" bash -c 'exec hopfeed serve "$DATA_SET" --part "$SLURM_PROCID" --listen "0.0.0.0:$PORT" --peers "$PEERS" \
  --cache-dir "${HOPFEED_CACHE_DIR:-${TMPDIR:-/tmp}/hopfeed-$UID}"' &
servers=$!
trap 'kill "$servers" 2>/dev/null && wait "$servers" || true' EXIT

for peer in ${PEERS//,/ }; do
  until curl --silent --fail --noproxy '*' --max-time 5 --output /dev/null "http://$peer/readyz"; do
    if ! kill -0 "$servers" 2>/dev/null || ((SECONDS > 1800)); then
      echo "the server at $peer did not become ready" >&2
      exit 1
    fi
    sleep 1
  done
done

"${step[@]}" bash -c \
  'HOPFEED_URL=http://127.0.0.1:$PORT RANK=$SLURM_PROCID WORLD_SIZE=$SLURM_NTASKS exec "$@"' trainer "$@"
