# PPO as it is timed against its peers: spadework train gym:Pendulum-v1 --config benchmarks/settings/ppo.yaml
# Every setting that a task might tune is given, so the work is the same on any task.
algo: ppo
ppo:
  envs: 64
  rollout: 128
  epochs: 4
  minibatches: 8
  optimiser: adam
  rate: 0.0003
  decay: false
  discount: 0.99
  gae_lambda: 0.95
  clip: 0.2
  value_weight: 0.5
  entropy: 0
  gradient_clip: 0.5
  std: 1
  scale_observations: false
  scale_values: false
  shared: false
  network: {widths: [64, 64], activation: tanh}
run:
  eval_episodes: 0
