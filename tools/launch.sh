#!/usr/bin/env bash
# Starts a darkped subcommand in N processes: launch.sh N COMMAND [ARGUMENT...]
# NNODES, NODE_RANK, MASTER_ADDR and PORT mean what they do in OpenMMLab. PYTHON picks the
# interpreter; by default it is the active environment's, or else the checkout's .venv.
set -euo pipefail
processes=$1
shift
if ! [[ $processes =~ ^[1-9][0-9]*$ ]]; then
    echo "darkped: N is the number of processes, one for each GPU or 1 on a CPU; not '$processes'." >&2
    exit 2
fi
if [[ -z ${PYTHON:-} ]]; then
    PYTHON=$(dirname "$0")/../.venv/bin/python
    if [[ ! -x $PYTHON ]] || python -c 'import darkped.cli' 2>/dev/null; then PYTHON=python; fi
fi

# One process needs no launcher, and its messages and exit status then reach the user unwrapped.
if [[ $processes == 1 && ${NNODES:-1} == 1 ]]; then
    exec "$PYTHON" -m darkped "$@"
fi
# torchrun would give each process one thread, and leave most of a CPU idle.
cores=$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-$((cores > processes ? cores / processes : 1))}
exec "$PYTHON" -m torch.distributed.run --nproc-per-node="$processes" \
    --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" \
    --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
    -m darkped "$@" --launcher pytorch
