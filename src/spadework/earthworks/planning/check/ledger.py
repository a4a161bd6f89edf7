"""Keeping each rule's worst measure, and turning those past their limit into findings."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import shapely

from spadework.earthworks.model.finding import Finding
from spadework.earthworks.planning.check.verdict import RULES, RuleResult

SLACK = 1e-3  # lets a measure that sits on its limit pass


@dataclass(frozen=True)
class _Measure:
    margin: float
    """By how much it keeps its limit, as a share of that limit."""
    broken: bool
    words: str
    value: float
    unit: str
    place: tuple[float, float]
    operation: int | None


class Ledger:
    def __init__(self) -> None:
        self.operation: int | None = None
        """The one that is being checked."""
        self._worst: dict[tuple[str, str], _Measure] = {}
        self._broken = Counter[tuple[str, str]]()

    def at_least(
        self, rule: str, what: str, value: float, limit: float, place: object, unit: str = "m"
    ) -> None:
        """`what` names the measure, such as `the distance from the tracks to a dig`."""
        self._record(rule, what, value, value - limit, f"at least {limit:.2f}", limit, place, unit)

    def at_most(
        self, rule: str, what: str, value: float, limit: float, place: object, unit: str = "m"
    ) -> None:
        self._record(rule, what, value, limit - value, f"at most {limit:.2f}", limit, place, unit)

    def findings(self) -> list[Finding]:
        """One for each kind of breach, at its worst."""
        return [
            Finding(
                rule=key[0],
                severity="error",
                message=worst.words + f" (the worst of {count} breaches)" * (count > 1),
                place=worst.place,
                value=round(worst.value, 3),
                unit=worst.unit,
                operation=worst.operation,
            )
            for key, count in self._broken.items()
            for worst in [self._worst[key]]
        ]

    def results(self, findings: list[Finding], passed: dict[str, str]) -> tuple[RuleResult, ...]:
        """`passed` has the words for rules that were checked without a measure."""
        results = []
        for rule in RULES:
            errors = [each for each in findings if each.rule == rule and each.severity == "error"]
            measures = [measure for key, measure in self._worst.items() if key[0] == rule]
            if errors:
                results.append(RuleResult(rule, "fails", errors[0].message, errors[0].place))
            elif rule in passed:
                results.append(RuleResult(rule, "passes", passed[rule]))
            elif measures:
                worst = min(measures, key=lambda measure: measure.margin)
                results.append(RuleResult(rule, "passes", worst.words, worst.place))
            else:
                results.append(RuleResult(rule, "not checked", "nothing in the plan bears on it"))
        return tuple(results)

    def _record(
        self,
        rule: str,
        what: str,
        value: float,
        spare: float,
        bound: str,
        limit: float,
        place: object,
        unit: str,
    ) -> None:
        key, broken = (rule, what), not spare >= -SLACK
        margin = spare / max(abs(limit), 1.0)
        if broken:
            self._broken[key] += 1
        known = self._worst.get(key)
        if known is None or (not broken, margin) < (not known.broken, known.margin):
            if isinstance(place, shapely.Geometry):
                place = shapely.get_coordinates(place.point_on_surface())[0]
            x, y = np.round(place, 3).tolist()  # type: ignore[call-overload]
            words = f"{what} is {value:.2f} {unit}, and must be {bound} {unit}"
            self._worst[key] = _Measure(margin, broken, words, float(value), unit, (x, y), self.operation)
