"""Driving as a task: which tracks are driven, and under which rules."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from jax import Array

from spadework.core.episode import EvalSet, Played, Purpose, episodes_of
from spadework.core.task import Controller, Step, Task
from spadework.tasks.driving import controller
from spadework.tasks.driving.scores import LapScorer
from spadework.tasks.driving.settings import MAX_TRACKS, DrivingSettings
from spadework.tasks.driving.sim import observe, race
from spadework.tasks.driving.sim.car import Car
from spadework.tasks.driving.sim.control import Pid, PidStates
from spadework.tasks.driving.sim.episode import Params, Simulator, State
from spadework.tasks.driving.sim.road import lay_out
from spadework.tasks.driving.tracks.files import load_pinned
from spadework.tasks.driving.tracks.generate import generate
from spadework.tasks.driving.tracks.track import Track
from spadework.tasks.driving.tuning import tuned
from spadework.utils.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image


class Driving(Task):
    """One lap of a track, from a standing start in an evaluation. A step is a tick of 0.02 s.

    Observation: 29, 24, 60 or 115 values (`observe.observation`). Action: steer, accelerator and brake, or a
    lane and a speed (`control.to_command`). Reward and endings: `rewards.terms` and `referee.score_tick`.
    """

    Settings = DrivingSettings
    INTERFACE = race.INTERFACE
    settings: DrivingSettings
    scorer, longest = LapScorer(), 10**7

    def __init__(self, settings: DrivingSettings | None = None, eval_tracks: Sequence[Track] = ()) -> None:
        """With `eval_tracks`, it drives those under the rules of an evaluation."""
        super().__init__(settings)
        self.eval_tracks, self.evaluating = list(eval_tracks), bool(eval_tracks)
        settings = self.settings
        self.observation_space, self.action_space = settings.spaces()
        noisy = any(settings.noise.deviations)
        self.simulator = Simulator(settings.observation, settings.ticks, settings.traffic.count, noisy)

    def reset(self, key: Array, params: Params) -> Step:
        return self.simulator.reset(key, params)

    def begin(self, index: Array, key: Array, params: Params) -> Step:
        return self.simulator.reset(key, params, index)

    def step(self, state: State, action: Array, params: Params) -> Step:
        return self.simulator.step(state, action, params)

    def traced_settings(self) -> tuple[str, ...]:
        limits = "endings", "time_limit", "eval_time_limit", "start", "rolling_starts"
        speeds = "target_speed", "speed_scale", "traffic.speed"
        return "rewards", "rays", "pid", "car", "driver", *speeds, *limits

    def tuned(self, algo: str) -> dict[str, Any]:
        return tuned(algo, self.settings.ticks)

    def eval_sets(self, episodes: int | None, seed: int, purpose: Purpose = "eval") -> list[EvalSet]:
        """The given tracks in turn, or else generated ones. Their seeds are odd, and training's even."""
        episodes = episodes or self.eval_episodes
        tracks = self.tracks if self.settings.track else generate(min(episodes, MAX_TRACKS), 2 * seed + 1)
        task = Driving(self.settings, eval_tracks=tracks)
        return [EvalSet(task, episodes, lambda number: tracks[number % len(tracks)], chunk=500)]

    def controllers(self) -> dict[str, Controller]:
        def act(now: Step, pids: PidStates, params: Params) -> tuple[Array, PidStates]:
            return controller.act(
                now.observation, pids, params.driver, params.race, self.settings.control == "lane"
            )

        return {"pid": Controller(act, PidStates())}

    def record(self, now: Step, action: Array | None) -> dict[str, Any]:
        world = now.state.world
        cars, present = world.cars, np.ones(1, bool) if world.drivers is None else world.drivers.present
        return {
            "x": cars.x, "y": cars.y, "heading": cars.heading, "present": present, "speed": cars.speed[0],
            "rays": observe.unpack(now.observation)[1], "action": action, "ticks": world.ticks,
            "gate": world.places.gate[0],
        }  # fmt: skip

    def draw(self, played: Played, path: Path, grid: tuple[int, int]) -> None:
        from spadework.tasks.driving.pictures.animation import animate

        animate(episodes_of(played), self.settings, path, grid)

    def picture(self, now: Step) -> "Image":
        from spadework.tasks.driving.pictures.scene import still

        return still(self.tracks[now.state.world.track], self.record(now, None), self.settings)

    @cached_property
    def tracks(self) -> list[Track]:
        settings = self.settings
        given = self.eval_tracks or [load_pinned(name) for name in settings.track or ()]
        return given or generate(settings.generator.count, 2 * settings.generator.seed)

    @cached_property
    def params(self) -> Params:
        settings, ratio = self.settings, self.settings.car.lock_ratio
        for track in self.tracks:
            if track.length < settings.traffic.room:
                raise InputError(
                    f"the track {track.name} is too short for {settings.traffic.count} other cars"
                )
        params = Params(
            roads=lay_out(self.tracks),
            car=Car(*np.array(settings.car.build(), np.float32)),
            car_spread=np.float32(settings.car.spread),
            traffic=settings.traffic.params(Pid().gains(ratio), self.evaluating),
            race=settings.race(self.evaluating, ratio),
            angles=np.radians(settings.rays, dtype=np.float32),
            noise=settings.noise.deviations,
            anywhere=np.float32(settings.start == "anywhere"),
            rolling=np.float32(0 if self.evaluating else settings.rolling_starts),
            driver=settings.driver.params(ratio),
        )
        with jax.ensure_compile_time_eval():  # the first use may be inside a traced function
            return jax.device_put(params)
