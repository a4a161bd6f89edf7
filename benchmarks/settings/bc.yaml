# BC as it is timed against d3rlpy: spadework train TASK --dataset PATH --config benchmarks/settings/bc.yaml
# Every setting that a task might tune is given, so the work is the same on any task.
algo: bc
bc:
  batch: 256
  rate: 0.0003
  decay: false
  scale_observations: false
  network: {widths: [256, 256], activation: relu}
run:
  eval_episodes: 0
