# RFCL's published sample-efficient preset, with its values for Meta-World. It is meant for a GPU:
#
#   spadework train metaworld:pick-place-v3 --demos demos/ --config examples/rfcl-sample-efficient.yaml --steps 1000000
#
# docs/rfcl.md has the values for other suites.
algo: rfcl
rfcl:
  envs: 8
  rollout: 1
  utd: 10
  policy_delay: 20
  batch: 256
  replay: 1_000_000
  warmup: 5000
  rate: 3.0e-4
  discount: 0.99
  n_step: 1
  tau: 0.005
  reward_scale: 1
  averaging: null
  critics: 10
  layer_norm: true
  scale_observations: false
  network: {widths: [256, 256, 256], activation: relu}
  temperature: 1
  target_entropy: -0.5
  backup_entropy: false
  reverse: {method: each, starts: geometric, step: 8, successes: 3, ratio: 1}
  forward: {seeds: 1000, window: 5, threshold: 0.75, temperature: 0.1, staleness: 0.1, ratio: 0, warmup: 5000}
