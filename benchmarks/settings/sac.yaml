# SAC as it is timed against its peers: spadework train gym:Pendulum-v1 --config benchmarks/settings/sac.yaml
# Every setting that a task might tune is given, so the work is the same on any task.
algo: sac
sac:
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
  policy_delay: 1
  temperature: 1
  temperature_rate: null
  target_entropy: -1
  backup_entropy: true
  critic_rate: null
  popart: false
  averaging: null
run:
  eval_episodes: 0
