#!/usr/bin/env bash
# Installs what is missing, then runs the tests. Arguments go to pytest: `-m slow` runs the slow ones.
set -euo pipefail
cd "$(dirname "$0")"
tools/install.sh
exec .venv/bin/python -m pytest "$@"
