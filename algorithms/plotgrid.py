from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .framework.base import Algorithm, Results, Run
from .framework.options import PLOTS
from .framework.parameters import Kind, declare, paths_in

if TYPE_CHECKING:
    from ..lidar.io.sources import Source
    from ..lidar.io.vectors import Layer


@dataclass(frozen=True)
class PlotGrid(Algorithm):
    """Draws a trial's plots from its four outer corners, numbers them, and joins the field book.

    Go round the trial: rows are counted from corner 1 towards corner 2, and ranges from corner 1
    towards corner 4. Given the cloud, a grid that is up to 60 cm and 2° off snaps onto the canopy.
    One that then fits poorly, or would fit better a whole plot over, is refused.
    """

    title = "Plot grid"
    group = PLOTS
    figures = {
        "shift": "Shift by snapping (m)",
        "turn": "Turn by snapping (degrees)",
        "fit": "Fit to the canopy, from 0 for chance to 1",
    }

    corners: Path | Layer | None = declare(
        Kind.LAYER, "Corners", "Four points, or one polygon with four corners."
    )
    ranges: int = declare(
        Kind.INTEGER,
        "Ranges",
        "How many plots there are from corner 1 to corner 4.",
        required=True,
        bounds=(1, 10_000),
    )
    rows: int = declare(
        Kind.INTEGER,
        "Rows",
        "How many plots there are from corner 1 to corner 2.",
        required=True,
        bounds=(1, 10_000),
    )
    range_alley: float = declare(
        Kind.NUMBER,
        "Alley between ranges",
        "The gap between the end of one plot and the start of the next.",
        default=0.0,
        unit="m",
        bounds=(0, 1000),
    )
    row_alley: float = declare(
        Kind.NUMBER,
        "Alley between rows",
        "The gap between two plots that lie side by side.",
        default=0.0,
        unit="m",
        bounds=(0, 1000),
    )
    start: int = declare(
        Kind.INTEGER,
        "Corner of the first plot",
        "Numbering starts at this corner, from 1 to 4.",
        default=1,
        bounds=(1, 4),
    )
    order: str = declare(
        Kind.CHOICE,
        "Numbering",
        "The numbers run along each range, or with by-row along each row. Serpentine turns back "
        "at each end, and straight starts again from the same side.",
        choices=("serpentine", "straight", "serpentine-by-row", "straight-by-row"),
        default="serpentine",
    )
    step: int | None = declare(
        Kind.INTEGER,
        "Numbers for each range",
        "With 100, the first range is 101, 102 and so on, and the second starts at 201. If the "
        "numbers run by row, it is the same for rows. By default they run on without a break.",
        bounds=(1, 10**6),
    )
    table: Path | Layer | None = declare(
        Kind.TABLE,
        "Field book",
        "If it gives each plot's position, it is joined by that, and its own plot numbers become "
        "the ids. Otherwise it is joined by ID_FIELD.",
    )
    input: Source | None = declare(
        Kind.SCAN, "Scan to snap to", "A scan in which the plots stand above the alleys."
    )
    coordinates: str | None = declare(
        Kind.TEXT,
        "Corners as text",
        "Use this in place of CORNERS. Type `x,y x,y x,y x,y`, and set CRS.",
        advanced=True,
    )
    crs: str | None = declare(
        Kind.CRS,
        "CRS",
        "The CRS of COORDINATES. It is also used for corners or a scan that state none.",
        advanced=True,
    )
    length: float | None = declare(
        Kind.NUMBER,
        "Plot length",
        "If you give this, the alley between ranges is worked out from it.",
        unit="m",
        bounds=(0.01, 10_000),
        advanced=True,
    )
    width: float | None = declare(
        Kind.NUMBER,
        "Plot width",
        "If you give this, the alley between rows is worked out from it.",
        unit="m",
        bounds=(0.01, 10_000),
        advanced=True,
    )
    first: int | None = declare(
        Kind.INTEGER,
        "First plot's number",
        "The number that the count starts from, such as 1001. By default it is 1, or one more than "
        "STEP.",
        bounds=(0, 2**31 - 1),
        advanced=True,
    )
    plot_map: Path | None = declare(
        Kind.FILE,
        "Plot map",
        "A spreadsheet of the plots' ids, laid out like the field. Each line is a range, and the "
        "first cell is the plot at START.",
        advanced=True,
    )
    id_field: str | None = declare(
        Kind.FIELD,
        "Plot id",
        "The column of TABLE that holds the plots' numbers or the map's ids.",
        advanced=True,
    )
    output: Path | None = declare(
        Kind.NEW_LAYER,
        "Plots",
        "A polygon for each plot, with `plot`, `range`, `row` and the field book's columns.",
        required=True,
        style="outline",
    )

    def run(self, run: Run) -> Results:
        from ..lidar.cloud import CloudSource
        from ..lidar.io.sources import members_of
        from ..trials.book_joining import joined
        from ..trials.plot_grid import GridPlan, lay_out, read_corners
        from .framework.outputs import deliver

        scan = CloudSource(self.input.name, members_of(self.input)) if self.input else None
        run.protect(paths_in([scan]))
        sizes = (
            (self.ranges, self.rows),
            (self.range_alley, self.row_alley),
            (self.length, self.width),
        )
        first = (self.step or 0) + 1 if self.first is None else self.first
        plan = GridPlan(*sizes, self.start, self.order, first, self.step, self.plot_map)
        corners, crs = read_corners(self.corners, self.coordinates, self.crs)
        plots, snapping = lay_out(corners, crs, plan, scan, run.part(0, 0.8))
        if self.table:
            plots = joined(plots, self.table, self.id_field, has_ids=bool(self.plot_map))
        return deliver(plots, self.output, run.provenance) | snapping
