"""The rules on where soil comes from and goes to, and on what is left at the end."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from spadework.earthworks.model.finding import Finding, place_in
from spadework.earthworks.model.operation import Operation
from spadework.earthworks.planning.check.scene import Scene
from spadework.earthworks.planning.check.standing import LIMITS, STEP
from spadework.earthworks.planning.check.verdict import Heap, Leftover
from spadework.earthworks.planning.raster import TILE, TOLERANCE
from spadework.earthworks.planning.terrain import TRACE, Change

_UNPLANNED = "not planned", "no operation digs or fills it"


def check_conserved(scene: Scene, operation: Operation, change: Change) -> None:
    stated, tipped = operation["bank_m3"], sum(tip["bank_m3"] for tip in operation.get("tips", ()))
    limit, place = 0.02 + 0.002 * stated, operation["position"]
    what = "the difference between an operation's volume and the ground that it moves"
    scene.ledger.at_most("soil", what, abs(stated - change.bank_m3), limit, place, "m³")
    if operation["kind"] == "fill":
        spare, by_truck = change.spread_m3 - change.bank_m3, "truck" in operation
        lost = max(spare, 0) if by_truck else abs(spare)
    else:
        spare, by_truck = change.bank_m3 - tipped, "truck" in operation and scene.job.spoil_to == "truck"
        lost = max(-spare, 0) if by_truck else abs(spare)
    cell = (
        scene.terrain.cells.size**2 * scene.deepest * ("stage" in operation)
    )  # a cell is dug or filled whole
    what = "the soil that is lost or made between digging and placing"
    scene.ledger.at_most("soil", what, lost, limit + cell, place, "m³")


def check_fill(scene: Scene, change: Change) -> None:
    """Fill goes on stripped ground, and not on loose soil."""
    if (window := change.window) is None or change.worked is None or not (filled := change.worked > 0).any():
        return
    buried = np.where(filled, np.maximum(window.topsoil - window.dug - window.placed, 0) + window.spoil, 0)
    place = window.points(buried == buried.max())[0]
    scene.ledger.at_most("soil", "the topsoil or spoil left under fill", buried.max(), TOLERANCE, place)


def check_spoil(scene: Scene, operation: Operation, change: Change) -> None:
    job, toe, what = scene.job, change.toe, "the toe of the spoil"
    if toe.is_empty:
        return
    scene.ledger.at_most("spoil", "the height of the spoil", change.height, job.clearances.pile_height, toe)
    scene.keep_clear("spoil", what, toe, "digs", job.clearances.spoil_to_pit)
    scene.keep_clear("spoil", what, toe, "obstacles", job.clearances.spoil_to_structure)
    scene.keep_clear("spoil", what, toe, "utilities", job.clearances.utility_buffer)
    scene.keep_clear("spoil", what, toe, "no_spoil", 0)
    scene.keep_within("spoil", what, toe, scene.working_area, LIMITS)
    if (
        job.spoil_to == "stockpile"
        and job.site.stockpile
        and "truck" in operation
        and "stage" not in operation
    ):
        scene.keep_within("spoil", what, toe, job.site.stockpile, "the stockpile's area")
    window = scene.terrain.window(toe.bounds, job.clearances.spoil_to_pit)
    crests = (window.drop > STEP) & (window.pit == 0) & ~(under := window.inside(toe))
    if crests.any() and under.any():  # a formation has no outline, so its crests are found from its levels
        from scipy.ndimage import distance_transform_edt

        away, nearest = distance_transform_edt(~under, return_indices=True)
        crests &= (away - 0.5) * scene.terrain.cells.size < job.clearances.spoil_to_pit
        drops = np.where(crests, window.firm[tuple(nearest)] - window.firm, 0)
        scene.ledger.at_most(
            "spoil", "the drop beside the spoil", drops.max(), STEP, window.points(drops == drops.max())[0]
        )


def check_over_dig(scene: Scene, change: Change) -> None:
    if change.window is not None and change.worked is not None:
        allowed = np.maximum(
            change.window.cut, np.where(change.window.topsoil > 0, change.window.topsoil, -np.inf)
        )
        over = np.where(change.worked > 0, change.window.dug - allowed, 0)
        if over.max() > TOLERANCE:
            place = change.window.points(over == over.max())[0]
            scene.ledger.at_most("finished", "the depth dug past the design", over.max(), TOLERANCE, place)


def what_is_left(scene: Scene, causes: Sequence[Leftover]) -> tuple[list[Leftover], list[Leftover]]:
    """Work left, under the planner's `causes` where they cover it; and the hand dig."""
    cells, scene.ledger.operation = scene.terrain.cells, None
    work, dug = cells.work, _dug(scene)
    rest = work.cut - dug

    def leftover(mask: np.ndarray, cause: str, detail: str = "") -> Leftover:
        area, volume = (
            cells.outline(work.rows[mask], work.cols[mask]),
            np.abs(rest[mask]).sum() * cells.size**2,
        )
        return Leftover(area=area, bank_m3=round(float(volume), 3), cause=cause, detail=detail)

    undone, hand_dig, left = np.abs(rest) > TOLERANCE, [], []
    for cause, mask in cells.hand_dig.items():
        if (by_machine := mask & (dug > 0)).any():
            what, volume = f"the soil dug by machine {cause}", dug[by_machine].sum() * cells.size**2
            scene.ledger.at_most("reach", what, volume, 0, work.xy[by_machine][0], "m³")
        if (mask & undone).any():
            hand_dig.append(leftover(mask & (rest > 0), cause))
        undone &= ~mask
    groups = [(shapely.intersects_xy(each.area, *work.xy.T), each.cause, each.detail) for each in causes]
    groups += [(rest != 0, *_UNPLANNED)]
    unclaimed = np.abs(rest) > 1e-4
    for mask, cause, detail in groups:
        if (mask & undone).any():
            left.append(leftover(mask & unclaimed, cause, detail))
        undone, unclaimed = undone & ~mask, unclaimed & ~mask
    return left, hand_dig


def leftover_findings(left: Sequence[Leftover], hand_dig: Sequence[Leftover]) -> Iterator[Finding]:
    for each in (*left, *hand_dig):
        by_hand = any(each is other for other in hand_dig)
        words = f"must be dug by hand, {each.cause}" if by_hand else f"is left, {each.cause}: {each.detail}"
        yield Finding(
            rule="hand dig" if by_hand else "finished",
            severity="warning" if by_hand else "error",
            message=f"{each.bank_m3:,.2f} m³ {words}",
            place=place_in(each.area),
            value=each.bank_m3,
            unit="m³",
        )


def final_heaps(scene: Scene) -> tuple[Heap, ...]:
    terrain, tiles = scene.terrain, scene.terrain.changed["spoil"]
    if not tiles:
        return ()
    at = {key: np.argwhere(tile > TRACE) for key, tile in tiles.items()}
    rows, cols = np.concatenate([found + np.multiply(key, TILE) for key, found in at.items()]).T
    depths = np.concatenate([tiles[key][tuple(found.T)] for key, found in at.items()])
    heaps, (x, y) = [], terrain.cells.centres(rows, cols).T
    order = np.argsort(x)
    x, y, depths = x[order], y[order], depths[order]
    for toe in shapely.get_parts(terrain.cells.outline(rows, cols)):
        span = slice(*np.searchsorted(x, toe.bounds[::2]))
        own = depths[span][shapely.contains_xy(toe, x[span], y[span])]
        heaps.append(Heap(toe, float(own.sum()) * terrain.bank_per_loose, float(own.max(initial=0))))
    return tuple(heaps)


def _dug(scene: Scene) -> np.ndarray:
    """The depth dug in each cell of the work."""
    work, values = scene.terrain.cells.work, np.zeros(len(scene.terrain.cells.work.rows))
    for (row, col), tile in scene.terrain.changed["dug"].items():
        band = np.arange(*np.searchsorted(work.rows, [row * TILE, (row + 1) * TILE]))
        mine = band[work.cols[band] // TILE == col]
        values[mine] = tile[work.rows[mine] % TILE, work.cols[mine] % TILE]
    return values
