"""Charts: their colours, and the one way to write one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from spadework.utils.files import PathLike, atomic

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAPER, PANEL, INK, FAINT = "#ffffff", "#f3f4f6", "#1f2933", "#7b8794"
LINES = "#2563eb", "#ea580c", "#16a34a", "#9333ea", "#0891b2", "#db2777", "#a16207", "#475569"


@contextmanager
def figure(
    path: PathLike, width: float, height: float, style: dict[str, Any] | None = None, **saving: Any
) -> Iterator["Figure"]:
    """A Matplotlib figure of this many inches, written to `path` by `savefig` once the block ends well.

    The user's own Matplotlib settings are left out, and a `$` in their text stays text.
    """
    from matplotlib.figure import Figure
    from matplotlib.rcsetup import cycler
    from matplotlib.style import context

    ours = {"axes.prop_cycle": cycler(color=LINES), "text.parse_math": False}
    ours["svg.hashsalt"] = "spadework"  # or an SVG's ids would differ at each writing
    with context(["default", ours | (style or {})]), atomic(path) as partial:
        yield (drawn := Figure((width, height), dpi=110, layout="constrained"))
        drawn.savefig(partial, **saving)
