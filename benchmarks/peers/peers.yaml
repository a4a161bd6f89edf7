# The peers' settings, under their own names. What is left out is each library's default.

speed:  # the same as ../settings/*.yaml
  ppo:
    rejax:
      {chunk: 81920, num_envs: 64, num_steps: 128, num_epochs: 4, num_minibatches: 8, learning_rate: 0.0003,
       max_grad_norm: 0.5, ent_coef: 0.0, agent_kwargs: {activation: tanh, hidden_layer_sizes: [64, 64]}}
    sbx: &ppo {n_envs: 64, n_steps: 128, n_epochs: 4, batch_size: 1024, policy_kwargs: {net_arch: [64, 64]}}
    skrl:
      {envs: 64, rollouts: 128, learning_epochs: 4, mini_batches: 8, learning_rate: 0.0003, value_clip: 0,
       value_loss_scale: 0.5, widths: [64, 64], activation: Tanh}
    sb3: *ppo
  sac:
    rejax:
      {chunk: 200, buffer_size: 100000, fill_buffer: 100, polyak: 0.995, hidden_layer_sizes: [256, 256],
       agent_kwargs: {activation: relu}}
    sbx: &sac {buffer_size: 100000, learning_rate: 0.0003, policy_kwargs: {net_arch: [256, 256]}}
    skrl: &skrl
      {memory: 100000, batch_size: 256, learning_rate: 0.0003, learning_starts: 100, widths: [256, 256],
       activation: ReLU}
    sb3: *sac
  td3:
    rejax:
      {chunk: 200, buffer_size: 100000, fill_buffer: 100, polyak: 0.995, exploration_noise: 0.1,
       td3_widths: [256, 256], actor_kwargs: {activation: relu}, critic_kwargs: {activation: relu}}
    sbx: &td3 {<<: *sac, noise_std: 0.1}
    skrl:
      {<<: *skrl, exploration_noise_kwargs: {mean: 0.0, std: 0.1},
       smooth_regularization_noise_kwargs: {mean: 0.0, std: 0.2}}
    sb3: *td3
  dqn:  # on LunarLander, with exploration already at its end, so that acting runs the network
    sbx: &dqn
      {train_freq: 4, gradient_steps: 4, batch_size: 128, buffer_size: 50000, learning_starts: 100,
       learning_rate: 0.00063, target_update_interval: 250, exploration_final_eps: 0.1,
       exploration_fraction: 1.0e-12, policy_kwargs: {net_arch: [256, 256]}}
    sb3: *dqn

race:  # as published for Pendulum
  ppo:
    rejax:  # rejax, configs/gymnax/pendulum.yaml
      {chunk: 10000, num_envs: 100, num_steps: 100, num_epochs: 10, num_minibatches: 10, learning_rate: 0.001,
       max_grad_norm: 10, gamma: 0.995, ent_coef: 0.0, normalize_observations: true,
       agent_kwargs: {activation: swish}}
    sbx: &zoo_ppo  # rl-baselines3-zoo, hyperparams/*.yml. sbx has no gSDE
      {n_envs: 4, n_steps: 1024, gamma: 0.9, n_epochs: 10, learning_rate: 0.001}
    sb3: {<<: *zoo_ppo, use_sde: true, sde_sample_freq: 4}
    skrl:  # skrl, examples/gymnasium/torch_gymnasium_pendulum_*.py
      {rollouts: 1024, learning_epochs: 10, mini_batches: 32, discount_factor: 0.9, learning_rate: 0.001,
       learning_rate_scheduler_kwargs: {kl_threshold: 0.008}, value_loss_scale: 0.5, scalers: true,
       widths: [64, 64], activation: ReLU}
  sac:
    rejax:
      {chunk: 50, buffer_size: 10000, fill_buffer: 256, learning_rate: 0.01, polyak: 0.98,
       normalize_observations: true, agent_kwargs: {activation: swish}}
    sbx: {learning_rate: 0.001}
    sb3: {learning_rate: 0.001}
    skrl: &skrl_example
      {memory: 15000, discount_factor: 0.98, batch_size: 100, learning_starts: 100, widths: [400, 300],
       activation: ReLU}
  td3:
    rejax:
      {chunk: 50, buffer_size: 10000, fill_buffer: 1000, batch_size: 100, learning_rate: 0.001, polyak: 0.95,
       max_grad_norm: 100, exploration_noise: 0.3, normalize_observations: true}
    sbx: &zoo_td3
      {gamma: 0.98, buffer_size: 200000, learning_starts: 10000, noise_std: 0.1, learning_rate: 0.001,
       policy_kwargs: {net_arch: [400, 300]}}
    sb3: *zoo_td3
    skrl:
      {<<: *skrl_example, random_timesteps: 100, noise_fades_over: 15000,
       exploration_noise_kwargs: {mean: 0.0, std: 0.1}, smooth_regularization_noise_kwargs: {mean: 0.0, std: 0.2}}

bodies:  # rl-baselines3-zoo
  sac:  # hyperparams/sac.yml has the same settings for all four
    envs: [HalfCheetah-v5, Walker2d-v5, Ant-v5, Humanoid-v5]
    settings: {learning_starts: 10000}
  ppo:  # benchmark.md: the return of one tuned run of a million steps, on each task's v3
    {HalfCheetah-v5: 5819, Walker2d-v5: 3479, Hopper-v5: 2410, Ant-v5: 1327}
