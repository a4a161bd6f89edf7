"""What an evaluation says about flights."""

from typing import Any

from spadework.core.statistics import describe, describe_rate
from spadework.core.task import Episode


def summarise(episodes: list[Episode]) -> dict[str, Any]:
    found = {name: [episode.metrics[name] for episode in episodes] for name in episodes[0].metrics}
    scores: dict[str, Any] = {}
    for name in "crash", "timeout":
        scores |= {key.replace("success", name): value for key, value in describe_rate(found[name]).items()}
    for name in "final_error", "points_reached":
        if name in found:
            scores |= describe(name, found[name])
    return scores | {"diverged": int(sum(found["diverged"]))}
