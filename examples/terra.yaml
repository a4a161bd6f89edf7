# Terra's recipe: the seven primitive actions, a CNN over the maps, and its curriculum and PPO settings.
#
#   spadework train earthworks-tracked --config examples/terra.yaml
#
# It is sized for a GPU. On a CPU, add: --set ppo.envs_per_device=128
control: primitive
observation: maps
patience: null
rewards:
  preset: dense
curriculum:
  levels: [foundations, single, double, double_diagonal, foundations, triple_diagonal, foundations_large]
  rise_after: 20
  fall_after: 50
ppo:
  envs_per_device: 4096
  rollout: 32
  epochs: 3
  minibatches: 32
  optimiser: adam
  rate: 3.0e-4
  decay: false
  clip: 0.5
  discount: 0.995
  gae_lambda: 0.95
  entropy: 0.01
  value_weight: 2.5
  gradient_clip: 0.5
  network:
    kind: mlp
    channels: [16, 32, 32]
    encoder: [64, 32]
    widths: [160, 128]
