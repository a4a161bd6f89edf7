# Which earthworks reward terms matter? Every term that a tracked machine can earn, in 16 short trials:
#
#     spadework sweep examples/reward-sweep.yaml --out sweeps/r --workers 2
#     spadework compare sweeps/r -o sweep.html
#
# So few trials show only the strongest effects. Add `--run-cap 200` to go on, or raise `steps` in a copy.
task: earthworks-tracked
steps: 1e6
method: random  # shows what matters; bayes closes in on the best
run_cap: 16
metric:
  name: coverage  # the share of the target that is dug. The return would only rank the weights themselves
  goal: maximize
parameters:
  run.eval_episodes: {value: 60}
  run.log_seconds: {value: 0.25}
  rewards:
    parameters:
      existence: {min: -0.5, max: 0.0}
      move: {min: -2.0, max: 0.0}
      move_while_loaded: {min: -0.5, max: 0.0}
      collision_move: {min: -0.5, max: 0.0}
      base_turn: {min: -0.5, max: 0.0}
      collision_turn: {min: -0.5, max: 0.0}
      cabin_turn: {min: -0.2, max: 0.0}
      dig: {min: -4.0, max: 0.0}
      dig_correct: {distribution: log_uniform_values, min: 0.02, max: 1}
      dig_wrong: {min: -1.0, max: 0.0}
      dump_correct: {min: 0.0, max: 0.2}
      dump_wrong: {min: -2.0, max: 0.0}
      zone_lift_factor: {min: -2.0, max: -1.0}
      haul: {min: -0.1, max: 0.0}
      spread: {min: -1.0, max: 0.0}
      crowding: {min: -1.0, max: 0.0}
      core: {min: -1.0, max: 0.0}
      stranded: {min: -16.0, max: 0.0}
      distance: {min: -1.0, max: 0.0}
      trench_distance: {min: -0.1, max: 0.0}
      trench_tolerance: {min: 1.0, max: 4.0}
      trench_angle: {min: -0.2, max: 0.0}
      stuck: {min: -200.0, max: 0.0}
      terminal: {distribution: log_uniform_values, min: 50, max: 400}
      # For earthworks-wheeled, also:
      # wheel_turn: {min: -0.2, max: 0.0}
      # move_with_turned_wheels: {min: -0.5, max: 0.0}
