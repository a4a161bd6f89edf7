# The second stage (see train.sh): it learns to be careful.
task: driving
algo: ppo
generator: {count: 1024}
traffic: {count: 6, fewest: 3, spread: [200, 3000]}
rewards:
  progress: 0
  speeding: 0
  distance: 0.1
  edge: -0.2
  closeness: -5
  collision: -1500
  off_track: -700
  backwards: -700
  stall: -700
ppo:
  envs: 16384
  rollout: 32
  minibatches: 16
  rate: 0.0015
  weight_decay: 0.1
  kl_stop: 0.04
  entropy: 0.003
  discount: 0.99
run: {eval_episodes: 0, checkpoint_seconds: 600}
