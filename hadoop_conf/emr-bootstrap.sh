#!/bin/bash
# EMR's bootstrap action: installs mr-tbp on a node.
# Arguments: the s3:// address of the wheel, then optionally a Python (python3.11) and pins (numpy==2.3.1).
set -euo pipefail
home=${MR_TBP_HOME:-/opt/mr-tbp}
python=${2:-python3.11}
folder=$(mktemp -d)
wheel=$folder/$(basename "$1")
aws s3 cp "$1" "$wheel"
printf '%s\n' "${@:3}" >"$folder/pins.txt"
# This runs before EMR installs its applications, and Amazon Linux's own python3 is 3.9.
command -v "$python" || sudo dnf install -y "$python"
sudo "$python" -m venv "$home"
sudo "$home/bin/python" -m pip install --quiet --prefer-binary --constraint "$folder/pins.txt" "$wheel"
sudo chmod -R a+rX "$home"
rm -r "$folder"
