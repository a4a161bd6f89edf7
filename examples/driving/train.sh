#!/bin/sh
# The commands behind the shipped driving policy. The first two stages need a GPU, and the third takes 17 minutes
# on one CPU core. The shipped file is the last policy, with only its observation and action settings kept.
set -e
here=$(dirname "$0")

spadework train --config "$here/1-fast.yaml" --steps 6.2e8 --out runs/fast
spadework train --config "$here/2-safe.yaml" --steps 2.3e9 --init runs/fast --out runs/safe
python "$here/finish.py" runs/safe driving.safetensors
