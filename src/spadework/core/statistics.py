"""95% intervals."""

import math
from collections.abc import Sequence

import numpy as np

Z = 1.959964


def rate_interval(successes: int, trials: int) -> list[float]:
    """Wilson's score interval, which stays honest at 0% and 100%."""
    middle = successes + Z**2 / 2
    half = Z * math.sqrt(successes * (trials - successes) / trials + Z**2 / 4)
    return [max(0.0, (middle - half) / (trials + Z**2)), min(1.0, (middle + half) / (trials + Z**2))]


def describe(name: str, values: Sequence[float], mean: str | None = None) -> dict[str, object]:
    """The mean, standard deviation and Student's interval of the mean; None with too few values."""
    from scipy.special import stdtrit

    centre = float(np.mean(values)) if len(values) else None
    spread = interval = None
    if centre is not None and len(values) > 1:
        spread = float(np.std(values, ddof=1))
        half = float(stdtrit(len(values) - 1, 0.975)) * spread / math.sqrt(len(values))
        interval = [centre - half, centre + half]
    return {mean or name: centre, f"{name}_std": spread, f"{name}_interval": interval}


def describe_rate(outcomes: Sequence[float]) -> dict[str, object]:
    successes, trials = int(sum(outcomes)), len(outcomes)
    return {"success_rate": successes / trials, "success_rate_interval": rate_interval(successes, trials)}
