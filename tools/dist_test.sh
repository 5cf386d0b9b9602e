#!/usr/bin/env bash
# Evaluates in N processes, on GPUs or a CPU. launch.sh lists the variables that it reads.
if (($# < 3)); then
    echo "usage: $0 CONFIG CHECKPOINT N [flags of darkped test]" >&2
    exit 2
fi
exec "$(dirname "$0")/launch.sh" "$3" test "$1" "$2" "${@:4}"
