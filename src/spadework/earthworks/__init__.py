"""Sites, rules and plans. Only `simulate` loads JAX."""

from typing import TYPE_CHECKING

from spadework.core.lazy import lazy

if TYPE_CHECKING:
    from spadework.earthworks.grid.geometry import Action
    from spadework.earthworks.grid.machine import Machine
    from spadework.earthworks.grid.planner.request import plan
    from spadework.earthworks.grid.plans.plan import Plan, load_plan, save_plan
    from spadework.earthworks.grid.site import Site
    from spadework.earthworks.grid.sites.generate import generate
    from spadework.earthworks.grid.sites.store import load_sites, save_sites
    from spadework.earthworks.grid.tiling import DrawingSettings, read_drawing
    from spadework.earthworks.reports import write_plan, write_report
    from spadework.earthworks.reports.pictures.animation import animate
    from spadework.tasks.earthworks.simulate import simulate

__all__ = [
    "Action",
    "DrawingSettings",
    "Machine",
    "Plan",
    "Site",
    "animate",
    "generate",
    "load_plan",
    "load_sites",
    "plan",
    "read_drawing",
    "save_plan",
    "save_sites",
    "simulate",
    "write_plan",
    "write_report",
]
__getattr__ = lazy(
    __name__,
    "spadework",
    {
        "earthworks.grid.geometry": ["Action"],
        "earthworks.grid.machine": ["Machine"],
        "earthworks.grid.planner.request": ["plan"],
        "earthworks.grid.plans.plan": ["Plan", "load_plan", "save_plan"],
        "earthworks.grid.site": ["Site"],
        "earthworks.grid.sites.generate": ["generate"],
        "earthworks.grid.sites.store": ["load_sites", "save_sites"],
        "earthworks.grid.tiling": ["DrawingSettings", "read_drawing"],
        "earthworks.reports": ["write_plan", "write_report"],
        "earthworks.reports.pictures.animation": ["animate"],
        "tasks.earthworks.simulate": ["simulate"],
    },
)
