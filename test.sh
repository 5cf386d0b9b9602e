#!/usr/bin/env bash
# Installs what is missing, then runs the tests. Arguments go to pytest: `-m slow` runs the slow ones.
set -euo pipefail
cd "$(dirname "$0")"
tools/install.sh
# Two processes share the cores, so a waiting thread must sleep and not spin.
OMP_WAIT_POLICY=PASSIVE exec .venv/bin/python -m pytest --numprocesses 2 --dist worksteal "$@"
