from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from .base import Algorithm, Results, Run
from .options import PLOTS
from .parameters import Kind, declare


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

    corners: Path | None = declare(
        Kind.LAYER, "Corners", "Four points, or one polygon with four corners."
    )
    ranges: int = declare(
        Kind.INTEGER,
        "Ranges",
        "Plots from corner 1 to corner 4.",
        required=True,
        bounds=(1, 10_000),
    )
    rows: int = declare(
        Kind.INTEGER, "Rows", "Plots from corner 1 to corner 2.", required=True, bounds=(1, 10_000)
    )
    range_alley: float = declare(
        Kind.NUMBER, "Alley between ranges", "The gap.", default=0.0, unit="m", bounds=(0, 1000)
    )
    row_alley: float = declare(
        Kind.NUMBER, "Alley between rows", "The gap.", default=0.0, unit="m", bounds=(0, 1000)
    )
    start: int = declare(
        Kind.INTEGER, "Corner of the first plot", "1 to 4.", default=1, bounds=(1, 4)
    )
    order: str = declare(
        Kind.CHOICE,
        "Numbering",
        "Along each range, turning back at its end or not; or likewise along each row.",
        choices=("serpentine", "straight", "serpentine-by-row", "straight-by-row"),
        default="serpentine",
    )
    table: Path | None = declare(
        Kind.TABLE,
        "Field book",
        "If it gives each plot's position, it is joined by that, and its own plot numbers become "
        "the ids. Otherwise it is joined by ID_FIELD.",
    )
    input: Path | None = declare(
        Kind.SCAN, "Scan to snap to", "A scan in which the plots stand above the alleys."
    )
    coordinates: str | None = declare(
        Kind.TEXT,
        "Corners as text",
        "In place of CORNERS: `x,y x,y x,y x,y` in CRS.",
        advanced=True,
    )
    crs: str | None = declare(
        Kind.CRS, "CRS", "Of COORDINATES, and of corners or a cloud that state none.", advanced=True
    )
    length: float | None = declare(
        Kind.NUMBER,
        "Plot length",
        "In place of RANGE_ALLEY, which then follows from it.",
        unit="m",
        bounds=(0.01, 10_000),
        advanced=True,
    )
    width: float | None = declare(
        Kind.NUMBER,
        "Plot width",
        "In place of ROW_ALLEY, which then follows from it.",
        unit="m",
        bounds=(0.01, 10_000),
        advanced=True,
    )
    first: int = declare(
        Kind.INTEGER,
        "First plot's number",
        "Such as 101.",
        default=1,
        bounds=(0, 2**31 - 1),
        advanced=True,
    )
    plot_map: Path | None = declare(
        Kind.FILE,
        "Plot map",
        "A sheet of ids laid out as the field: a line for each range, the first cell at START.",
        advanced=True,
    )
    id_field: str | None = declare(
        Kind.FIELD,
        "Plot id",
        "The column of TABLE that holds the plots' numbers or the map's ids.",
        advanced=True,
    )
    output: Path = declare(
        Kind.NEW_LAYER,
        "Plots",
        "With `plot`, `range` and `row`, and the field book's columns.",
        required=True,
        style="outline",
    )

    def run(self, run: Run) -> Results:
        from .steps.laying_out import lay_out

        return lay_out(self, run)
