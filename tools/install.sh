#!/usr/bin/env bash
# Installs darkped into .venv, unless it is there and up to date. PYTHON picks the interpreter.
set -euo pipefail
cd "$(dirname "$0")/.."

wanted=$({ pwd; cat requirements.txt setup.cfg tools/install.sh; } | cksum)
if [[ $(cat .venv/installed 2>/dev/null) == "$wanted" ]]; then
    exit 0
fi

echo 'Installing into .venv; this takes a few minutes, once.' >&2
"${PYTHON:-$(command -v python3.11 || echo python3)}" -m venv .venv
pip() { .venv/bin/python -m pip --quiet --disable-pip-version-check "$@"; }
pip install --requirement requirements.txt
# OpenMMLab brings both builds of OpenCV, which share their files. The one with windows needs
# libGL, which a server lacks, so the headless one is laid over it.
pip install --force-reinstall --no-deps "$(grep '^opencv-python-headless==' requirements.txt)"
pip install --no-deps --editable .
echo "$wanted" > .venv/installed
