# DQN as it is timed against its peers, with RL Baselines3 Zoo's sizes for LunarLander:
# spadework train gym:LunarLander-v3 --config benchmarks/settings/dqn.yaml
algo: dqn
dqn:
  envs: 1
  rollout: 4
  utd: 1
  batch: 128
  replay: 50000
  warmup: 100
  rate: 0.00063
  decay: false
  discount: 0.99
  n_step: 1
  tau: 0.004
  averaging: null
  scale_observations: false
  network: {widths: [256, 256], activation: relu, layer_norm: false}
  epsilon: 0.1
  exploration: 1.0e-12
run:
  eval_episodes: 0
