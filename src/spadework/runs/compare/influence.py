"""Which settings mattered: how much of the variance in the metric each explains on its own."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtrc

from spadework.runs.compare.groups import Group

LEVELS = 4  # a number with more values than this is fitted by a curve


class Influence(NamedTuple):
    setting: str
    share: float
    """Adjusted R², from 0 to 1."""
    chance: float
    """Of so good a fit to noise, for any of the settings tried: the F test's p, by Bonferroni's bound."""
    values: list[Any]
    scores: list[float]

    @property
    def clear(self) -> bool:
        return self.chance < 0.05


def influences(groups: Sequence[Group], names: Sequence[str], metric: str) -> list[Influence]:
    """The strongest first. Seeds of one group are not separate evidence, unless each group is one value."""
    found = []
    for name in names:
        pairs = [
            (g.settings[name], g.finals(metric)) for g in groups if name in g.settings and g.finals(metric)
        ]
        if len(pairs) > _design([value for value, _ in pairs]).shape[1]:
            pairs = [(value, [float(np.mean(scores))]) for value, scores in pairs]
        values, scores = [value for value, own in pairs for _ in own], [x for _, own in pairs for x in own]
        if 1 < (design := _design(values)).shape[1] < len(scores) and np.ptp(scores) > 0:
            share, chance = _fit(design, np.array(scores))
            found.append(Influence(name, share, min(1, chance * len(names)), values, scores))
    return sorted(found, key=lambda each: (-each.share, each.chance))


def is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _design(values: Sequence[Any]) -> np.ndarray:
    """A mean for each value, or a parabola in their ranks, which suits any scale."""
    ordered = all(map(is_number, values))
    levels, places = np.unique(values if ordered else list(map(json.dumps, values)), return_inverse=True)
    if ordered and len(levels) > LEVELS:
        return np.vander(places / len(levels), 3)
    return np.eye(len(levels))[places]


def _fit(design: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    count, terms = design.shape
    left = ((scores - design @ np.linalg.lstsq(design, scores)[0]) ** 2).sum() / (count * scores.var())
    ratio = max(0, 1 - left) / (terms - 1) / max(left / (count - terms), 1e-300)
    share = max(0.0, 1 - left * (count - 1) / (count - terms))
    return float(share), float(fdtrc(terms - 1, count - terms, ratio))
