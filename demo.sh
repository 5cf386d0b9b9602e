#!/usr/bin/env bash
# Installs what is missing, then runs the LiDAR demo. Arguments go to `darkped demo lidar`.
set -euo pipefail
root=$(dirname "$0")
"$root/tools/install.sh"
exec "$root/.venv/bin/darkped" demo lidar "$@"
