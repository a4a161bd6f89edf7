"""Training runs: the loop, checkpoints, logs and evaluation."""
