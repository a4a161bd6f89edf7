#!/bin/sh
# The commands behind the shipped driving policy.
set -e
here=$(dirname "$0")

# On a GPU.
spadework train --config "$here/1-fast.yaml" --steps 6.2e8 --out runs/fast
spadework train --config "$here/2-safe.yaml" --steps 2.3e9 --init runs/fast --out runs/safe
