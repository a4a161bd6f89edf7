# IQL as it is timed against d3rlpy: spadework train TASK --dataset PATH --config benchmarks/settings/iql.yaml
# Every setting that a task might tune is given, so the work is the same on any task.
algo: iql
iql:
  batch: 256
  rate: 0.0003
  critic_rate: 0.0003
  decay: false
  discount: 0.99
  tau: 0.005
  critics: 2
  expectile: 0.7
  beta: 3
  max_weight: 100
  scale_observations: false
  network: {widths: [256, 256], activation: relu}
run:
  eval_episodes: 0
