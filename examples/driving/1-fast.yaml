# The first stage of the shipped policy (see train.sh): it learns to drive fast and to pass.
task: driving
algo: ppo
observation: 115
hold: 4
time_limit: 2000
generator: {count: 1024}
traffic: {count: 5, fewest: 0}
rewards:
  {progress: 0, speeding: 0, distance: 0.1, edge: -0.03, collision: -80, off_track: -80, backwards: -80, stall: -80}
ppo:
  envs: 16384
  rollout: 16
  minibatches: 8
  rate: 0.001
  weight_decay: 0.1
  kl_stop: 0.04
  entropy: 0.01
  discount: 0.99
  scale_observations: false
  network: {widths: [256, 256, 128], activation: elu}
run: {eval_episodes: 0, checkpoint_seconds: 600}
