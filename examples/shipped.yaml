# The settings of the shipped earthworks policies. Each is the best.safetensors of:
#
#   spadework train earthworks-tracked --config examples/shipped.yaml
#   spadework train earthworks-wheeled --config examples/shipped.yaml
steps: 110_000_000
devices: 1
generator.count: 2000
curriculum.levels: [single, relocation, foundations, double, double_diagonal, triple_diagonal, foundations_large]
ppo:
  envs: 256
  minibatches: 4
  rate: 0.015
  network.widths: [48, 48, 48]
run:
  checkpoint_steps: 10_000_000
  eval_episodes: 2100
