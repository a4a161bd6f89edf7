# A grid with five seeds at each point. It needs the gymnax extra.
task: gymnax:Pendulum-v1
steps: 1e5
seeds: 5
method: grid
metric: {name: return_mean, goal: maximize}
parameters:
  ppo.rate: {values: [1e-4, 3e-4, 1e-3]}
  ppo.clip: {values: [0.1, 0.3]}
  run.checkpoint_steps: {value: 1e4}
  run.eval_episodes: {value: 20}
  run.log_seconds: {value: 0}
