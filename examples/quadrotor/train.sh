#!/bin/sh
# The commands behind the shipped quadrotor policies (each run's best.safetensors) and the table in
# docs/quadrotor.md (each run's last checkpoint). They ran side by side, so each had a share of one machine.
set -e
train() {
    name=$1 task=$2 minutes=$3
    shift 3
    spadework train "quadrotor-$task" --minutes "$minutes" --out "runs/$name" \
        --set run.eval_episodes=1000 run.checkpoint_seconds=50 "$@"
}
told='privileged=[mass,inertia,thrust,lag,rotors,delay,wind]'

# On one CPU core each: about 40M steps.
train hover hover 6
train waypoints waypoints 6
train nominal hover 6 "$told" randomise=none
train randomised hover 6 "$told"
train revealed hover 6 "$told" reveal=true

# On a quarter of an H100 each: 200M to 320M steps.
train obstacles obstacles 5.1 rewards.crash=-20 ppo.rate=0.004 \
    'ppo.network.widths=[256,128,64]' 'ppo.critic_widths=[256,128]'
train recurrent hover 5.1 "$told" ppo.network.memory=gru ppo.sequence=32 ppo.minibatches=16
train adaptive hover 5.1 "$told" --algo adapt
