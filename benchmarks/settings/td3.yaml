# TD3 as it is timed against its peers: spadework train gym:Pendulum-v1 --config benchmarks/settings/td3.yaml
# Every setting that a task might tune is given, so the work is the same on any task.
algo: td3
td3:
  envs: 1
  rollout: 1
  utd: 1
  batch: 256
  replay: 100000
  warmup: 100
  rate: 0.0003
  decay: false
  discount: 0.99
  n_step: 1
  tau: 0.005
  critics: 2
  scale_observations: false
  layer_norm: false
  network: {widths: [256, 256], activation: relu}
  policy_delay: 2
  noise: normal_0.1
  target_noise: 0.2
  target_noise_clip: 0.5
run:
  eval_episodes: 0
