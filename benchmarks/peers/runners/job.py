"""What every library's runner shares: the job that it is given, the clock, and the one way of scoring.

A runner is a script in a library's own environment. It gets a job as JSON and prints its answer as JSON.
"""

import json
import sys
import time

import gymnasium
import numpy as np

GOAL = -200  # on Pendulum
BODY_EPISODES = 20  # that score a policy on a MuJoCo body
SEED = 10_000  # of the first episode that is scored


def ladder(start=1000, factor=1.25):
    """The budgets, in steps, at which the race looks at a policy."""
    while True:
        yield round(start)
        start *= factor


def score(act, env_id, episodes=50):
    """The mean return of `act`, a function of a batch of observations, on the same starts for everyone."""
    envs = gymnasium.make_vec(env_id, episodes, vectorization_mode="sync")
    observations, _ = envs.reset(seed=SEED)
    returns, playing = np.zeros(episodes), np.ones(episodes, bool)
    while playing.any():
        observations, rewards, terminated, truncated, _ = envs.step(np.asarray(act(observations)))
        returns += rewards * playing
        playing &= ~(terminated | truncated)
    return float(returns.mean())


class Job:
    """`mode` is `speed`, `race`, `learn` or `timed`. A runner calls `look` between updates."""

    def __init__(self):
        vars(self).update(json.loads(sys.argv[1]))
        self.rungs = ladder()
        self.rung = next(self.rungs)
        self.mark = None

    def look(self, steps, act):
        getattr(self, f"_{self.mode}")(steps, act)

    def _speed(self, steps, act):
        now = time.perf_counter()
        if self.mark is None and steps >= self.warm_up:
            self.mark = steps, now
        elif self.mark and now - self.mark[1] >= self.seconds:
            answer(steps_per_second=(steps - self.mark[0]) / (now - self.mark[1]))

    def _race(self, steps, act):
        """The clock started with the process, and stands still during scoring."""
        seconds = time.time() - self.began
        if seconds > self.limit:
            answer(seconds=None, steps=steps)
        if steps >= self.rung:
            if score(act, self.env) >= GOAL:
                answer(seconds=seconds, steps=steps)
            while steps >= self.rung:
                self.rung = next(self.rungs)
            self.began = time.time() - seconds

    def _learn(self, steps, act):
        if steps >= self.steps:
            answer(score=score(act, self.env), steps=steps)

    def _timed(self, steps, act):
        if time.time() - self.began >= self.limit:
            answer(score=score(act, self.env, BODY_EPISODES), steps=steps)


def answer(**figures):
    print("\n" + json.dumps(figures))
    sys.exit()
