"""The margins that a real site needs on top of the benchmark rules."""

from spadework.core.settings import Settings


class Clearances(Settings):
    pass
