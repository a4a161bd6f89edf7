"""d3rlpy's side of offline.py, which runs it in d3rlpy's own environment with one JSON argument."""

import json
import sys
import time

import d3rlpy
import h5py
import numpy as np
from d3rlpy.models import VectorEncoderFactory
from d3rlpy.optimizers import AdamFactory, CosineAnnealingLRFactory

WARM_UP = 50  # updates


def configure(algo: str, ours: dict, steps: int, observations: np.ndarray):
    """The same settings as spadework's."""
    encoder = VectorEncoderFactory(list(ours["network"]["widths"]), ours["network"]["activation"])
    optimiser = AdamFactory(lr_scheduler_factory=CosineAnnealingLRFactory(steps) if ours["decay"] else None)
    shared = {"batch_size": ours["batch"]}
    if ours["scale_observations"]:
        flags = np.isin(observations, (0, 1)).all(0)
        mean, std = np.where(flags, 0, observations.mean(0)), np.where(flags, 1, observations.std(0))
        shared["observation_scaler"] = d3rlpy.preprocessing.StandardObservationScaler(mean, std)
    if algo == "bc":
        return d3rlpy.algos.BCConfig(
            learning_rate=ours["rate"], optim_factory=optimiser, encoder_factory=encoder, **shared
        )
    names = {"actor_learning_rate": "rate", "critic_learning_rate": "critic_rate", "gamma": "discount"}
    names |= {"n_critics": "critics", "weight_temp": "beta"} | {
        n: n for n in ("tau", "expectile", "max_weight")
    }
    shared |= {f"{network}_encoder_factory": encoder for network in ("actor", "critic", "value")}
    shared |= {theirs: ours[name] for theirs, name in names.items()}
    return d3rlpy.algos.IQLConfig(actor_optim_factory=optimiser, **shared)


def main(algo: str, settings: dict, dataset: str, steps: int, seed: int, out: str) -> None:
    with h5py.File(dataset) as file:
        seen, actions, rewards, terminals, timeouts = (
            file[key][:] for key in ("observations", "actions", "rewards", "terminals", "timeouts")
        )
    d3rlpy.seed(seed)
    buffer = d3rlpy.dataset.MDPDataset(seen, actions, rewards, terminals, timeouts & ~terminals)
    learner, times = configure(algo, settings, steps, seen).create(), []
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    learner.fit(buffer, steps, steps, callback=lambda *_: times.append(time.perf_counter()), **quiet)
    scaler, probe = learner.observation_scaler, seen[:: len(seen) // 1000]
    policy = learner.impl.modules.imitator if algo == "bc" else learner.impl.modules.policy
    np.savez(
        out,
        *(weights.detach().numpy() for weights in policy.parameters() if weights.shape[0] > 1),
        rate=(steps - 1 - WARM_UP) / (times[-1] - times[WARM_UP]),
        mean=scaler.mean if scaler else 0,
        deviation=scaler.std + scaler.eps if scaler else 1,
        probe=probe,
        actions=learner.predict(probe),
    )


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
