#!/usr/bin/env bash
# Trains in N processes, on GPUs or a CPU. launch.sh lists the variables that it reads.
if (($# < 2)); then
    echo "usage: $0 CONFIG N [flags of darkped train]" >&2
    exit 2
fi
exec "$(dirname "$0")/launch.sh" "$2" train "$1" "${@:3}"
