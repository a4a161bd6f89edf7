# DDPG with the defaults of OpenAI's baselines:
#
#   spadework train gym:Pendulum-v1 --config examples/baselines.yaml
#
# Unlike there, a time limit is not taken for a true end, and each environment draws its own noise.
algo: ddpg
ddpg:
  envs: 1
  rollout: 100
  utd: 0.5
  batch: 64
  replay: 1_000_000
  warmup: 0
  rate: 1.0e-4
  critic_rate: 1.0e-3
  decay: false
  discount: 0.99
  n_step: 1
  tau: 0.01
  critics: 1
  noise: adaptive-param_0.2
  scale_observations: true
  critic_l2: 0.01
  layer_norm: false
  network: {widths: [64, 64], activation: tanh}
