"""Sites, rules and plans. Only `simulate` loads JAX."""

from typing import TYPE_CHECKING

from spadework.core.lazy import lazy

if TYPE_CHECKING:
    from spadework.tasks.earthworks.drawings import DrawingSettings, read_drawing
    from spadework.tasks.earthworks.geometry import Action
    from spadework.tasks.earthworks.machine import Machine
    from spadework.tasks.earthworks.outputs import write_plan, write_report
    from spadework.tasks.earthworks.pictures.animation import animate
    from spadework.tasks.earthworks.planner.request import plan
    from spadework.tasks.earthworks.plans.plan import Plan, load_plan, save_plan
    from spadework.tasks.earthworks.simulate import simulate
    from spadework.tasks.earthworks.site import Site
    from spadework.tasks.earthworks.sites.generate import generate
    from spadework.tasks.earthworks.sites.store import load_sites, save_sites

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
    "spadework.tasks.earthworks",
    {
        "drawings": ["DrawingSettings", "read_drawing"],
        "geometry": ["Action"],
        "machine": ["Machine"],
        "outputs": ["write_plan", "write_report"],
        "pictures.animation": ["animate"],
        "planner.request": ["plan"],
        "plans.plan": ["Plan", "load_plan", "save_plan"],
        "simulate": ["simulate"],
        "site": ["Site"],
        "sites.generate": ["generate"],
        "sites.store": ["load_sites", "save_sites"],
    },
)
