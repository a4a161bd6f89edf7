#!/bin/sh
# The commands behind the shipped driving policy, on a GPU. The shipped file is the last policy, with only its
# observation and action settings kept.
set -e
here=$(dirname "$0")

spadework train --config "$here/1-fast.yaml" --steps 6.2e8 --out runs/fast
spadework train --config "$here/2-safe.yaml" --steps 2.3e9 --init runs/fast --out runs/safe
