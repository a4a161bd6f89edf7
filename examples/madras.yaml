# MADRaS's observation and reward of 2018, with the defaults of OpenAI baselines' DDPG.
#   spadework train --config examples/madras.yaml
task: driving
algo: ddpg
steps: 1000000
speed_scale: 300
rewards: classic
start: line
rolling_starts: 0
time_limit: 1000
ddpg:
  envs: 1
  rollout: 100
  utd: 0.5
  batch: 64
  replay: 1000000
  warmup: 0
  rate: 0.0001
  critic_rate: 0.001
  decay: false
  discount: 0.99
  n_step: 1
  tau: 0.01
  critic_l2: 0.01
  noise: adaptive-param_0.2
  scale_observations: true
  layer_norm: false
  network: {widths: [64, 64], activation: tanh}
