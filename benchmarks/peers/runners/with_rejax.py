"""rejax, on gymnax. Settings are those of its configuration files, and `chunk`, the steps in one call."""

import jax
import rejax
from job import Job

job = Job()
settings = job.settings
chunk, widths = settings.pop("chunk"), settings.pop("td3_widths", None)
algo = rejax.get_algo(job.algo).create(
    env=job.env, total_timesteps=chunk, eval_freq=chunk, skip_initial_evaluation=True, **settings
)
algo = algo.replace(eval_callback=lambda *_: ())
if widths:  # its TD3 has no setting for them
    sized = {
        name: getattr(algo, name).clone(hidden_layer_sizes=tuple(widths)) for name in ("actor", "critic")
    }
    algo = algo.replace(**sized)


@jax.jit
def greedy(state, observations):
    if algo.normalize_observations:
        observations = algo.normalize_obs(state.obs_rms_state, observations)
    if job.algo == "td3":
        return algo.actor.apply(state.actor_ts.params, observations)
    mean = algo.actor.apply(state.actor_ts.params, observations, method="_action_dist").mode()
    return (
        algo.actor.action_loc + algo.actor.action_scale * jax.numpy.tanh(mean) if job.algo == "sac" else mean
    )


state = jax.jit(algo.init_state)(jax.random.PRNGKey(job.seed))
train = jax.jit(lambda state: algo.train(train_state=state)[0]).lower(state).compile()
while True:
    state = jax.block_until_ready(train(state))
    job.look(int(state.global_step), lambda observations, state=state: greedy(state, observations))
