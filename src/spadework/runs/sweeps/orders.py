"""What a worker is told, in a process here or in a job on a cluster."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Orders:
    file: dict[str, Any]
    out: str
    cap: int | None
    """On the trials of the whole sweep."""
    wandb: str | None
    quiet: bool
