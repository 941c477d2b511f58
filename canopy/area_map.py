"""Biomass over a whole survey, cell by cell, and its totals within polygons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from ..compute.array_types import Integers
from ..compute.cluster import map_tasks
from ..compute.progress import Progress, part
from ..compute.threads import batches
from ..lidar.blocks import Squares
from ..lidar.cloud import Cloud
from ..lidar.plots import Polygons
from ..lidar.rasters import Grid, geotiff
from ..lidar.survey import Survey
from ..lidar.terrain.choice import Ground
from ..messages import PhytomassError, log
from .bionet_readings import bionet_running
from .measuring import Measurer
from .prediction import BiomassModel
from .sums import BARE, CAUSES, LEAST_PREDICTED, NO_TERRAIN, PREDICTED, CellMasses, mean_mass
from .traits import OK
from .units import AreaUnit

MOST_CELLS = 4_000_000
_LEAST_MARGIN = {False: 3.0, True: 30.0}  # metres round a block of crop, or of forest


@dataclass(frozen=True)
class AreaMap:
    cloud: Cloud
    model: BiomassModel
    grid: Grid
    places: Integers  # (cells, 2): the column and row of each
    cells: CellMasses

    def write(self, path: Path, provenance: dict[str, str]) -> None:
        mass, margin, unit = self.cells.masses, self.cells.margins, self.model.calibrated.unit
        values = np.array([mass, (mass - margin).clip(0), mass + margin, self.cells.causes])

        def block(rows: slice, columns: slice) -> list[Any] | None:
            low, high = [columns.start, rows.start], [columns.stop, rows.stop]
            inside = ((self.places >= low) & (self.places < high)).all(axis=1)
            pixels = np.full((4, rows.stop - rows.start, columns.stop - columns.start), np.nan)
            column, row = (self.places[inside] - low).T
            pixels[:, row, column] = values[:, inside]
            return list(pixels) if inside.any() else None

        legend = "; ".join(f"{code} {cause}" for code, cause in enumerate(CAUSES))
        bands = {"agb": unit, "agb_lo": unit, "agb_hi": unit, "status": ""}
        tags = provenance | {"phytomass_status": legend}
        path.write_bytes(geotiff(self.grid, self.cloud.frame, bands, block, tags))

    def totals(self, areas: Polygons) -> dict[str, Any]:
        """`areas` are in local metres. The small part that was not predicted counts at the mean."""
        predictor, outlines = self.model.calibrated, self.cells.outlines
        unit, index, rows = AreaUnit.parse(predictor.unit), shapely.STRtree(outlines), []
        shapely.prepare(areas)
        for area in areas:
            cells, weights = self.cells.within(area, index.query(area, "intersects"))
            rows.append(mean_mass(cells, weights, area.area, predictor))
        mean, margin, share = np.array(rows).T
        is_known = share >= LEAST_PREDICTED
        size = np.where(is_known, shapely.area(areas) / unit.square_metres, np.nan)
        missing = f"under {LEAST_PREDICTED:.0%} of it was predicted: see the map's status band"
        return {
            "status": [OK if known else missing for known in is_known],
            "area": shapely.area(areas),
            "predicted": share,
            "total": mean * size,
            "total_lo": (mean - margin).clip(0) * size,
            "total_hi": (mean + margin) * size,
            "total_unit": [unit.mass] * len(areas),
            "agb": mean,
            "agb_unit": [predictor.unit] * len(areas),
        }


def cell_side(model: BiomassModel, wanted: float | None) -> float:
    area = model.calibrated.area
    if area is None:
        if wanted:
            return wanted
        raise PhytomassError(
            f"{model.file.name} does not record the size of its training plots. Set CELL to their "
            "side, or train it again."
        )
    if wanted and wanted**2 < area / 3:
        raise PhytomassError(
            f"CELL is {wanted:g} m, but {model.file.name} holds only for plots of about "
            f"{area:.3g} m². Set CELL to {area**0.5:.2g} or more."
        )
    return wanted or float(f"{area**0.5:.2g}")


@dataclass(frozen=True)
class _BlockMapper:
    model: BiomassModel
    measurer: Measurer
    ground: Ground
    grid: Grid

    def __call__(self, task: tuple[Cloud, Integers, bool]) -> tuple[Integers, CellMasses, str]:
        """The cells' places and masses, and why the block has no terrain if it has none."""
        block, places, is_first = task
        low = self.grid.corner + places * self.grid.pixel
        boxes = shapely.box(*low.T, *(low + self.grid.pixel).T)
        try:
            survey = Survey(block, boxes, self.ground, report=is_first)
        except PhytomassError as error:  # such as a lake, or land beyond TERRAIN
            unknown = np.full(len(boxes), np.nan)
            return (
                places,
                CellMasses(boxes, boxes, unknown, unknown, np.full(len(boxes), NO_TERRAIN)),
                str(error),
            )
        scanned = (cell for cell in survey if cell.count)
        masses = [
            self.model.weigh_cells(self.measurer.cells(batch))
            for batch in batches(scanned, lambda cell: cell.count + 1000, 500_000)
        ]
        return places[survey.counts > 0], CellMasses.joined(masses), ""


def map_area(
    cloud: Cloud,
    model: BiomassModel,
    measurer: Measurer,
    ground: Ground,
    side: float,
    scheduler: str | None,
    progress: Progress,
) -> AreaMap:
    boxes = cloud.boxes()[..., :2]
    if np.ptp(boxes, axis=1).prod(axis=1).sum() > MOST_CELLS * side**2:
        raise PhytomassError(
            f"{cloud.name} would have over {MOST_CELLS:,} cells of {side:g} m. Raise CELL, or map "
            "a part of it."
        )
    # A millimetre back, so that rounding puts no point before the first cell.
    grid = Grid(boxes[:, 0].min(axis=0) - 0.001, side, 0, 0)
    across = int(np.ceil(_LEAST_MARGIN[model.calibrated.trees] / side))
    squares = Squares(cloud, grid.corner, across * side, part(progress, 0, 0.3))
    if not len(squares.places):
        raise PhytomassError(f"Every point of {cloud.name} is withheld or classed as noise.")

    def tasks() -> Iterator[tuple[Cloud, Integers, bool]]:
        within, done = np.indices((across, across)).reshape(2, -1).T, 0
        for block, own in squares.blocks(_LEAST_MARGIN[model.calibrated.trees]):
            yield block, (across * own[:, None] + within).reshape(-1, 2), not done
            done += len(own)
            progress(0.3 + 0.65 * done / len(squares.places))

    with bionet_running(measurer.device if measurer.bionet else None, scheduler):
        mapper = _BlockMapper(model, measurer, ground, grid)
        found, masses, faults = zip(
            *map_tasks(mapper, tasks(), scheduler, threads=True), strict=True
        )
    if all(faults):
        raise PhytomassError(faults[0])
    if any(faults):
        log.warning("Part of the survey has no terrain, and so no mass: %s", max(faults))
    places, cells = np.concatenate(found), CellMasses.joined(masses)
    counts = np.bincount(cells.causes, minlength=len(CAUSES))
    outcome = "; ".join(
        f"{count:,} {cause}" for count, cause in zip(counts, CAUSES, strict=True) if count
    )
    if not counts[PREDICTED] and counts[BARE] < len(places):
        raise PhytomassError(f"The model suits no cell of {cloud.name}: {outcome}.")
    log.info("Cells of %g m: %s.", side, outcome)
    first = places.min(axis=0)
    whole = Grid.covering(first * side, (places.max(axis=0) + 0.5) * side, side)
    grid = replace(whole, corner=grid.corner + first * side)
    return AreaMap(cloud, model, grid, places - first, cells)
