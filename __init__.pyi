# Generated from the declarations by `python3 tools/dev.py docs`.
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date
from os import PathLike
from typing import Any, Literal, TypeAlias

from laspy import LasData
from numpy.typing import NDArray
from pandas import DataFrame
from pyproj import CRS

from . import arrays as arrays
from .messages import PhytomassError as PhytomassError
from .models.files import ModelFile

_Path: TypeAlias = str | PathLike[str]
_OneCloud: TypeAlias = _Path | NDArray[Any] | LasData | DataFrame
_Cloud: TypeAlias = _OneCloud | Iterable[_OneCloud] | Mapping[str, _OneCloud]
_Table: TypeAlias = _Path | DataFrame

__version__: str

def setup(
    *,
    python: _Path | None = None,
    build: Literal["auto", "cpu"] = "auto",
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Installs the engine that the other algorithms run in, and checks it. Run this once.

    It downloads Python, torch and PDAL from conda-forge into your own folders. It needs no
    administrator rights and changes nothing in QGIS. If it is interrupted, run it again.

    Keys:
        python: Use this Python instead. A Python that already has the packages, as on a cluster
            or an offline machine. Nothing is downloaded.
        build: Build of torch. With auto, the CUDA build is installed if there is an NVIDIA
            driver. Choices: auto, cpu. Default: auto.
    """

def sampledata(
    *,
    ranges: int = 4,
    rows: int = 12,
    stage: float = 0.8,
    seed: int = 0,
    output: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Writes a simulated wheat trial, tree and stand, to try the other algorithms on.

    `trial.laz` is a drone's scan of lines in three replicates, and `flights` has sparser ones
    of five dates. `plots.gpkg` has each plot's true mass in `true_agb`, and in `cut_agb` a
    measured one for two plots in three; `cuts.csv` holds the same cuts as a field book.
    `corners.gpkg` has the trial's corners. `tree.laz` is a terrestrial scan with the true
    `label`, and `stand.laz` one of six trees with their `true_tree` as well.

    Keys:
        ranges: Ranges. How many plots lie end to end. Default: 4.
        rows: Rows. How many plots lie side by side. Default: 12.
        stage: Growth stage. 0 is tillering, 0.35 stem elongation and 1 flowering. Default: 0.8.
        seed: Seed. The same seed gives the same result. Default: 0.
        output: Samples. The folder to write the files to.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
    """

def plotgrid(
    *,
    corners: _Table | None = None,
    ranges: int,
    rows: int,
    range_alley: float = 0.0,
    row_alley: float = 0.0,
    start: int = 1,
    order: Literal["serpentine", "straight", "serpentine-by-row", "straight-by-row"] = "serpentine",
    step: int | None = None,
    table: _Table | None = None,
    input: _Cloud | None = None,
    coordinates: str | None = None,
    crs: str | int | CRS | None = None,
    length: float | None = None,
    width: float | None = None,
    first: int | None = None,
    plot_map: _Path | None = None,
    id_field: str | None = None,
    output: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Draws a trial's plots from its four outer corners, numbers them, and joins the field book.

    Go round the trial: rows are counted from corner 1 towards corner 2, and ranges from corner
    1 towards corner 4. Given the cloud, a grid that is up to 60 cm and 2° off snaps onto the
    canopy. One that then fits poorly, or would fit better a whole plot over, is refused.

    Keys:
        corners: Corners. Four points, or one polygon with four corners.
        ranges: Ranges. How many plots there are from corner 1 to corner 4.
        rows: Rows. How many plots there are from corner 1 to corner 2.
        range_alley: Alley between ranges (m). The gap between the end of one plot and the start
            of the next. Default: 0.0.
        row_alley: Alley between rows (m). The gap between two plots that lie side by side.
            Default: 0.0.
        start: Corner of the first plot. Numbering starts at this corner, from 1 to 4. Default:
            1.
        order: Numbering. The numbers run along each range, or with by-row along each row.
            Serpentine turns back at each end, and straight starts again from the same side.
            Choices: serpentine, straight, serpentine-by-row, straight-by-row. Default:
            serpentine.
        step: Numbers for each range. With 100, the first range is 101, 102 and so on, and the
            second starts at 201. If the numbers run by row, it is the same for rows. By default
            they run on without a break.
        table: Field book. If it gives each plot's position, it is joined by that, and its own
            plot numbers become the ids. Otherwise it is joined by ID_FIELD.
        input: Scan to snap to. A scan in which the plots stand above the alleys.
        coordinates: Corners as text. Use this in place of CORNERS. Type `x,y x,y x,y x,y`, and
            set CRS.
        crs: CRS. The CRS of COORDINATES. It is also used for corners or a scan that state none.
        length: Plot length (m). If you give this, the alley between ranges is worked out from
            it.
        width: Plot width (m). If you give this, the alley between rows is worked out from it.
        first: First plot's number. The number that the count starts from, such as 1001. By
            default it is 1, or one more than STEP.
        plot_map: Plot map. A spreadsheet of the plots' ids, laid out like the field. Each line
            is a range, and the first cell is the plot at START.
        id_field: Plot id. The column of TABLE that holds the plots' numbers or the map's ids.
        output: Plots. A polygon for each plot, with `plot`, `range`, `row` and the field book's
            columns.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        shift: Shift by snapping (m).
        turn: Turn by snapping (degrees).
        fit: Fit to the canopy, from 0 for chance to 1.
    """

def cropplots(
    *,
    input: _Cloud,
    plots: _Table,
    buffer: float = 0.0,
    id_field: str | None = None,
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    buffer_ends: float | None = None,
    output: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Cuts a cloud into one LAZ file for each plot, in a single pass.

    Every point keeps its coordinates and attributes. A point in two plots goes into both, and a
    plot with no points gets no file.

    Keys:
        input: Point cloud or surface model. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX,
            .npy or text; a surface or height raster, such as a GeoTIFF; or a folder of them.
        plots: Plots. Polygons in any CRS. The files of a folder are taken as tiles of one scan.
        buffer: Border to leave out (m). Each plot is shrunk by this much on every side, such as
            by one row's width. The sign is ignored. Default: 0.0.
        id_field: Plot id. The field that names the files. By default it is `plot`, `plot_id` or
            `id`; with none of those, the plots are numbered.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        buffer_ends: Border at the plots' ends (m). How much to shrink each plot at its two
            short sides, if that is to differ from BUFFER.
        output: Plot clouds. The folder to write the files to.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        files: Files written.
    """

def birdseye(
    *,
    input: _Cloud,
    plots: _Table | None = None,
    buffer: float = 0.0,
    terrain: _Cloud | None = None,
    ground: Literal["auto", "class2", "find", "zero"] = "auto",
    resolution: float | None = None,
    bands: str | Sequence[Literal["height", "surface", "terrain", "density", "intensity"]] = ("height",),
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    buffer_ends: float | None = None,
    align: bool = True,
    canopy: Literal["auto", "crop", "forest"] = "auto",
    output: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Makes a GeoTIFF of a scan seen from above, within the plots if they are given.

    Height is metres above the terrain, without birds and buildings. Surface (the highest point)
    and terrain are in the scan's own unit. Height and terrain are nodata where the terrain
    would be a guess. Density is points on a square metre, and intensity their mean. Withheld
    points and the noise classes are left out. A folder becomes one mosaic.

    Keys:
        input: Point cloud or surface model. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX,
            .npy or text; a surface or height raster, such as a GeoTIFF; or a folder of them.
        plots: Plots. Polygons in any CRS. With them, the files of a folder are tiles of one
            scan. Without them, each file is a plot.
        buffer: Border to leave out (m). Each plot is shrunk by this much on every side, such as
            by one row's width. The sign is ignored. Default: 0.0.
        terrain: Terrain. A terrain raster, or a flight over bare soil as a raster or a cloud.
            Without it, heights count from the soil that the scan itself shows.
        ground: Ground. How to tell the soil. auto finds it, and uses class 2 where that agrees.
            class2 trusts class 2, and find ignores it. zero says that Z is already height.
            Choices: auto, class2, find, zero. Default: auto.
        resolution: Pixel size (m). By default a raster keeps its own, and a cloud gets a round
            size that holds about four points. The default is at least 0.05 if CANOPY is crop,
            and 1 if it is forest.
        bands: Bands. The bands to write, in the order that you give them. Choices: height,
            surface, terrain, density, intensity. Default: height.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        buffer_ends: Border at the plots' ends (m). How much to shrink each plot at its two
            short sides, if that is to differ from BUFFER.
        align: Align the terrain to the scan. Measure TERRAIN's offset from the scan on bare
            soil, and take it out. Default: true.
        canopy: Canopy. Crops and forest are measured with different sizes of pixel, voxel and
            cut-off. With auto, a plot is forest if its `h_p95` is over 5 m. Choices: auto,
            crop, forest. Default: auto.
        output: Bird's-eye view. A GeoTIFF whose bands are named.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        resolution: Pixel size (m).
    """

def plottraits(
    *,
    input: _Cloud,
    plots: _Table | None = None,
    buffer: float = 0.0,
    terrain: _Cloud | None = None,
    ground: Literal["auto", "class2", "find", "zero"] = "auto",
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    buffer_ends: float | None = None,
    align: bool = True,
    canopy: Literal["auto", "crop", "forest"] = "auto",
    radius: float | None = None,
    min_coverage: float = 0.8,
    scheduler: str | None = None,
    dates: str | Sequence[str | date] | None = None,
    voxel: float | None = None,
    cutoff: float | None = None,
    extinction: float = 1.0,
    output: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Measures the canopy of each plot: heights, cover, volume, 3DVI, 3DPI, lodging and gaps.

    Each input plot gets one row, in order, with its own fields. A plot that cannot be measured
    gets NULL, and the reason in `status`. Lengths are metres above the terrain. A surface model
    has no returns under the canopy, so its `gaps`, 3DVI and 3DPI are NULL.

    A folder of flights with dates in their names gives a row for each plot and `date`.

    Keys:
        input: Point cloud or surface model. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX,
            .npy or text; a surface or height raster, such as a GeoTIFF; or a folder of them.
        plots: Plots. Polygons in any CRS. With them, the files of a folder are tiles of one
            scan. Without them, each file is a plot.
        buffer: Border to leave out (m). Each plot is shrunk by this much on every side, such as
            by one row's width. The sign is ignored. Default: 0.0.
        terrain: Terrain. A terrain raster, or a flight over bare soil as a raster or a cloud.
            Without it, heights count from the soil that the scan itself shows.
        ground: Ground. How to tell the soil. auto finds it, and uses class 2 where that agrees.
            class2 trusts class 2, and find ignores it. zero says that Z is already height.
            Choices: auto, class2, find, zero. Default: auto.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        buffer_ends: Border at the plots' ends (m). How much to shrink each plot at its two
            short sides, if that is to differ from BUFFER.
        align: Align the terrain and the flights. Measure TERRAIN's offset from the scan on bare
            soil, and take it out. Line a folder's flights up across the ground too. Default:
            true.
        canopy: Canopy. Crops and forest are measured with different sizes of pixel, voxel and
            cut-off. With auto, a plot is forest if its `h_p95` is over 5 m. Choices: auto,
            crop, forest. Default: auto.
        radius: Radius of round plots (m). Set this if PLOTS holds points, which are then the
            centres of round plots or quadrats.
        min_coverage: Least share of a plot scanned. A plot of which less was scanned gets NULL,
            and the status 'partly scanned'. Default: 0.8.
        scheduler: Dask scheduler. The address of a Dask scheduler. Its workers then run the
            tiles or plots.
        dates: Dates of the flights. A date for each file of INPUT, in the order of their names,
            such as 2026-08-01,2026-09-15. It is not needed if their names hold the dates.
        voxel: Voxel size (m). The size of the cubes that the 3D voxel index (3DVI) counts. By
            default it is 0.13 for crops and 1 for forest.
        cutoff: Least canopy height (m). Lower returns do not count as canopy in `cover`, 3DVI
            and 3DPI. By default it is 0.1 for crops and 2 for forest.
        extinction: k of 3DPI. In the 3D profile index (3DPI), a greater k gives more weight to
            returns that have much canopy above them. Default: 1.0.
        output: Traits. The plots with their traits.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        measured: Plots measured.
    """

def season(
    *,
    input: Sequence[_Table],
    table: _Table | None = None,
    genotype_field: str | None = None,
    layout: Literal["long", "wide", "breedbase"] = "long",
    id_field: str | None = None,
    dates: str | Sequence[str | date] | None = None,
    traits: str | Sequence[str] | None = None,
    ontology: str | None = None,
    output: _Path | None = None,
    report: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Stacks several dates' results into one table, with growth rates and each plot's growth
    curve.

    The long table's columns are plot, row, column, genotype, date, trait and value, then the
    status, the interval of a mass and the design's other fields. A trait's change for each day
    since the date before is a trait too, such as `agb_rate`. With four dates or more, so are
    the parameters of its curve: `agb_peak_rate`, `agb_peak_day`, `agb_final` and `agb_auc`.

    Keys:
        input: Results. The outputs of `plottraits` or `biomass`: one for a folder of flights,
            or one for each date.
        table: Field book. A table or a layer to join by plot id, if the genotypes, positions or
            polygons are there.
        genotype_field: Genotype. By default it is a field named `genotype`, `variety`,
            `germplasm`, `accession_name` or the like.
        layout: Layout. long has a row for each plot, date and trait, and wide a column for each
            date and trait. breedbase is its simple upload form, with timestamps. Choices: long,
            wide, breedbase. Default: long.
        id_field: Plot id. The field that identifies a plot in every input. By default it is
            `plot`, `plot_id` or `id`.
        dates: Dates. A date for each input, in the same order, such as 2026-08-01,2026-09-15.
            By default they are read from the field `date`, or from the files' names.
        traits: Traits. The fields to stack and fit curves to. By default all that Phytomass
            wrote are stacked, and mass, height and cover get curves.
        ontology: Breedbase's names for the traits. Pairs with semicolons between them, such as
            h_p95=plant height|CO_321:0000020. Only these traits are then written.
        output: Season. The table, as CSV, XLSX or GeoPackage.
        report: Growth curves. A report that draws the growth of each genotype.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
    """

def analysetrial(
    *,
    input: _Table,
    table: _Table | None = None,
    genotype_field: str | None = None,
    traits: str | Sequence[str] | None = None,
    factors: str | Sequence[str] | None = None,
    id_field: str | None = None,
    row_field: str | None = None,
    column_field: str | None = None,
    trial_field: str | None = None,
    segments: float | str | Sequence[float] | None = None,
    output: _Path | None = None,
    corrected: _Path | None = None,
    report: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Ranks a trial's genotypes with the field's trend taken out, and gives each trait's
    heritability.

    It fits the model of R's SpATS: a smooth surface, random rows and columns, and your design
    factors. Genotype is random for the BLUPs and the heritability, and fixed for the BLUEs.
    Every trial, date and trait is analysed by itself. Rank 1 is the highest BLUP.

    Keys:
        input: Plots with their traits. The output of `plottraits`, `biomass` or `season`, or a
            field book with a row for each plot.
        table: Field book. A table or a layer to join by plot id, if the genotypes, positions or
            polygons are there.
        genotype_field: Genotype. By default it is a field named `genotype`, `variety`,
            `germplasm`, `accession_name` or the like.
        traits: Traits. The fields to analyse, or the traits of a season's table. By default
            they are all the traits that Phytomass wrote, and any other measurement.
        factors: Design factors. Fields such as replicate, block or treatment, each fitted as a
            fixed effect. Blocks count within replicates.
        id_field: Plot id. The field that identifies a plot in every input. By default it is
            `plot`, `plot_id` or `id`.
        row_field: Row. By default it is `row`. Plots with no row and column are placed by their
            polygons.
        column_field: Column. By default it is `column`, `col` or `range`.
        trial_field: Trial. Plots with different values of this field are analysed apart. By
            default it is `trial`, `trial_name`, `experiment` or the like.
        segments: Segments of the surface. Two even numbers: across the columns, and along the
            rows. By default there is one for about every two columns or rows, and at most 50.
        output: Genotypes. A row for each trial, date, trait and genotype, with its BLUE, BLUP
            and rank.
        corrected: Corrected plots. Each plot's trend, residual, corrected value and outlier
            flag, for each date and trait. Plots with no polygons are drawn as squares.
        report: Report. The heritabilities, maps of the field, and the rankings.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        heritability: Heritability of the first trait, on its last date.
        residual_variance: Residual variance of the same.
    """

def choosecuts(
    *,
    input: _Cloud,
    plots: _Table,
    buffer: float = 0.0,
    terrain: _Cloud | None = None,
    ground: Literal["auto", "class2", "find", "zero"] = "auto",
    count: int = 30,
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    buffer_ends: float | None = None,
    align: bool = True,
    canopy: Literal["auto", "crop", "forest"] = "auto",
    radius: float | None = None,
    min_coverage: float = 0.8,
    scheduler: str | None = None,
    output: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Picks the plots to cut and weigh: those that best cover the range of the trial's canopies.

    `cut_rank` orders them, so that stopping early still leaves a good spread.

    Keys:
        input: Point cloud or surface model. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX,
            .npy or text; a surface or height raster, such as a GeoTIFF; or a folder of them.
        plots: Plots. Polygons in any CRS. The files of a folder are taken as tiles of one scan.
        buffer: Border to leave out (m). Each plot is shrunk by this much on every side, such as
            by one row's width. The sign is ignored. Default: 0.0.
        terrain: Terrain. A terrain raster, or a flight over bare soil as a raster or a cloud.
            Without it, heights count from the soil that the scan itself shows.
        ground: Ground. How to tell the soil. auto finds it, and uses class 2 where that agrees.
            class2 trusts class 2, and find ignores it. zero says that Z is already height.
            Choices: auto, class2, find, zero. Default: auto.
        count: Cuts. How many plots to pick. Default: 30.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        buffer_ends: Border at the plots' ends (m). How much to shrink each plot at its two
            short sides, if that is to differ from BUFFER.
        align: Align the terrain to the scan. Measure TERRAIN's offset from the scan on bare
            soil, and take it out. Default: true.
        canopy: Canopy. Crops and forest are measured with different sizes of pixel, voxel and
            cut-off. With auto, a plot is forest if its `h_p95` is over 5 m. Choices: auto,
            crop, forest. Default: auto.
        radius: Radius of round plots (m). Set this if PLOTS holds points, which are then the
            centres of round plots or quadrats.
        min_coverage: Least share of a plot scanned. A plot of which less was scanned gets NULL,
            and the status 'partly scanned'. Default: 0.8.
        scheduler: Dask scheduler. The address of a Dask scheduler. Its workers then run the
            tiles or plots.
        output: Plots to cut. The chosen plots, with their traits and `cut_rank`.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
    """

def trainbiomass(
    *,
    input: _Cloud,
    plots: _Table | None = None,
    buffer: float = 0.0,
    terrain: _Cloud | None = None,
    ground: Literal["auto", "class2", "find", "zero"] = "auto",
    table: _Table | None = None,
    measured: str,
    id_field: str | None = None,
    unit: str = "g/m2",
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    buffer_ends: float | None = None,
    align: bool = True,
    canopy: Literal["auto", "crop", "forest"] = "auto",
    radius: float | None = None,
    min_coverage: float = 0.8,
    scheduler: str | None = None,
    cut_unit: Literal["g", "kg", "Mg"] | None = None,
    cut_area: float | None = None,
    cloud_field: str | None = None,
    group_field: str | None = None,
    factors: str | Sequence[str] | None = None,
    predictor: Literal["auto", "bionet", "classical"] = "auto",
    start: Literal["auto", "bundled", "scratch"] = "auto",
    folds: int = 5,
    seed: int = 0,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    output: _Path | None = None,
    report: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Fits a biomass model to the plots that were cut and weighed, and reports how far to trust
    it.

    It refits the last layer of a bundled BioNet, for crops or for trees. It also fits lines on
    height, 3DVI and 3DPI, and ridge regressions on all the traits. It saves the weighted mean
    of these models that cross-validation supports, unless that is no better than the mean mass.
    It needs ten measured plots; thirty or more are better.

    Keys:
        input: Point cloud or surface model. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX,
            .npy or text; a surface or height raster, such as a GeoTIFF; or a folder of them.
        plots: Plots. Polygons in any CRS. With them, the files of a folder are tiles of one
            scan. Without them, each file is a plot.
        buffer: Border to leave out (m). Each plot is shrunk by this much on every side, such as
            by one row's width. The sign is ignored. Default: 0.0.
        terrain: Terrain. A terrain raster, or a flight over bare soil as a raster or a cloud.
            Without it, heights count from the soil that the scan itself shows.
        ground: Ground. How to tell the soil. auto finds it, and uses class 2 where that agrees.
            class2 trusts class 2, and find ignores it. zero says that Z is already height.
            Choices: auto, class2, find, zero. Default: auto.
        table: Field book. A CSV, a workbook or a layer that holds the masses. It is not needed
            if the plots hold them.
        measured: Measured biomass. The field of TABLE or PLOTS that holds mass for each unit of
            area, or that trait in Field Book's long export. An empty cell means that the plot
            was not cut.
        id_field: Plot id. The field that joins TABLE to PLOTS, or to the files' names. By
            default it is `plot`, `plot_id` or `id`. Give several, such as trial,plot, if it
            takes them all to name a plot.
        unit: Unit of the masses. Predictions come in the same unit. Default: g/m2.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        buffer_ends: Border at the plots' ends (m). How much to shrink each plot at its two
            short sides, if that is to differ from BUFFER.
        align: Align the terrain to the scan. Measure TERRAIN's offset from the scan on bare
            soil, and take it out. Default: true.
        canopy: Canopy. Crops and forest are measured with different sizes of pixel, voxel and
            cut-off. With auto, a plot is forest if its `h_p95` is over 5 m. Choices: auto,
            crop, forest. Default: auto.
        radius: Radius of round plots (m). Set this if PLOTS holds points, which are then the
            centres of round plots or quadrats.
        min_coverage: Least share of a plot scanned. A plot of which less was scanned gets NULL,
            and the status 'partly scanned'. Default: 0.8.
        scheduler: Dask scheduler. The address of a Dask scheduler. Its workers then run the
            tiles or plots.
        cut_unit: Unit of a whole cut. Set this if MEASURED holds the mass of each whole cut,
            such as grams in a quadrat. It is then converted to UNIT. Choices: g, kg, Mg.
        cut_area: Area of a cut. In m², if MEASURED holds the mass of each whole cut. By default
            it is the polygon's. With no CUT_UNIT, the masses are grams.
        cloud_field: Cloud of each row. To train on several dates, give their folder as INPUT,
            and here the column that names each row's scan.
        group_field: Group. Plots that share a value of this field, such as a site, are held out
            together in the cross-validation. By default, all the dates of one plot are.
        factors: Design factors. Fields such as stage and variety. The report shows whether the
            scan predicts better than the means of their levels do.
        predictor: Predictor. auto blends all the models, bionet uses BioNet alone, and
            classical blends all but BioNet. Choices: auto, bionet, classical. Default: auto.
        start: BioNet starts from. With auto or bundled, the last layer of a bundled network is
            fitted. With scratch, a new network is trained, which takes minutes. Choices: auto,
            bundled, scratch. Default: auto.
        folds: Folds. How many parts the plots are divided into for the cross-validation.
            Default: 5.
        seed: Seed. The same seed gives the same result. Default: 0.
        device: Device. Where the network runs; auto takes a CUDA GPU if there is one. Choices:
            auto, cpu, cuda, mps. Default: auto.
        output: Model. A .safetensors file to give to `biomass`.
        report: Report. The cross-validated errors. By default it is written beside the model,
            as NAME.report.html.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        plots_used: Measured plots used.
        rmse: Cross-validated RMSE of the saved predictor.
        mae: Cross-validated MAE of the saved predictor.
        bionet_rmse: Cross-validated RMSE of BioNet alone.
        height_rmse: Cross-validated RMSE of the line on height.
    """

def biomass(
    *,
    input: _Cloud,
    plots: _Table | None = None,
    buffer: float | None = None,
    terrain: _Cloud | None = None,
    ground: Literal["auto", "class2", "find", "zero"] = "auto",
    model: _Path | ModelFile | None = None,
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    buffer_ends: float | None = None,
    align: bool = True,
    canopy: Literal["auto", "crop", "forest"] = "auto",
    radius: float | None = None,
    min_coverage: float = 0.8,
    scheduler: str | None = None,
    dates: str | Sequence[str | date] | None = None,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    output: _Path | None = None,
    raster: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Predicts the above-ground biomass of each plot, with a 90% interval, beside its traits.

    A mass (`agb`) is written only by a model that was fitted to measured masses, and only for
    plots like those it was fitted to. A much larger polygon is predicted in cells of their
    size. With no model, the bundled BioNet, which has seen only simulated crops, fills
    `agb_rel`: an index on which a dense wheat crop at flowering is 100.

    A folder of flights with dates in their names gives a row for each plot and `date`.

    Keys:
        input: Point cloud or surface model. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX,
            .npy or text; a surface or height raster, such as a GeoTIFF; or a folder of them.
        plots: Plots. Polygons in any CRS. With them, the files of a folder are tiles of one
            scan. Without them, each file is a plot.
        buffer: Border to leave out (m). Each plot is shrunk by this much on every side. By
            default it is the border that the model was trained with.
        terrain: Terrain. A terrain raster, or a flight over bare soil as a raster or a cloud.
            Without it, heights count from the soil that the scan itself shows.
        ground: Ground. How to tell the soil. auto finds it, and uses class 2 where that agrees.
            class2 trusts class 2, and find ignores it. zero says that Z is already height.
            Choices: auto, class2, find, zero. Default: auto.
        model: Model. A model from `trainbiomass`. Without one you get an index, but no mass.
            For a folder of flights, it may be a folder of models with the same dates in their
            names.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        buffer_ends: Border at the plots' ends (m). How much to shrink each plot at its two
            short sides, if that is to differ from BUFFER.
        align: Align the terrain and the flights. Measure TERRAIN's offset from the scan on bare
            soil, and take it out. Line a folder's flights up across the ground too. Default:
            true.
        canopy: Canopy. Crops and forest are measured with different sizes of pixel, voxel and
            cut-off. With auto, a plot is forest if its `h_p95` is over 5 m. Choices: auto,
            crop, forest. Default: auto.
        radius: Radius of round plots (m). Set this if PLOTS holds points, which are then the
            centres of round plots or quadrats.
        min_coverage: Least share of a plot scanned. A plot of which less was scanned gets NULL,
            and the status 'partly scanned'. Default: 0.8.
        scheduler: Dask scheduler. The address of a Dask scheduler. Its workers then run the
            tiles or plots.
        dates: Dates of the flights. A date for each file of INPUT, in the order of their names,
            such as 2026-08-01,2026-09-15. It is not needed if their names hold the dates.
        device: Device. Where the network runs; auto takes a CUDA GPU if there is one. Choices:
            auto, cpu, cuda, mps. Default: auto.
        output: Biomass. The plots with their traits and biomass.
        raster: Biomass map. A raster that shows how each plot's mass, or index, is spread
            within it.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        predicted: Plots with a mass or an index.
    """

def biomassmap(
    *,
    input: _Cloud,
    terrain: _Cloud | None = None,
    ground: Literal["auto", "class2", "find", "zero"] = "auto",
    model: _Path | ModelFile,
    areas: _Table | None = None,
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    align: bool = True,
    canopy: Literal["auto", "crop", "forest"] = "auto",
    cell: float | None = None,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    scheduler: str | None = None,
    output: _Path | None = None,
    totals: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Maps biomass over a whole survey, and adds it up within polygons.

    It predicts cells as large as the plots that the model was trained on. Bare ground is zero.
    A total's interval includes the model's own error, which does not average away over the
    cells. The files of a folder are tiles of one survey, of any size.

    Keys:
        input: Point cloud or surface model. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX,
            .npy or text; a surface or height raster, such as a GeoTIFF; or a folder of them.
        terrain: Terrain. A terrain raster, or a flight over bare soil as a raster or a cloud.
            Without it, heights count from the soil that the scan itself shows.
        ground: Ground. How to tell the soil. auto finds it, and uses class 2 where that agrees.
            class2 trusts class 2, and find ignores it. zero says that Z is already height.
            Choices: auto, class2, find, zero. Default: auto.
        model: Model. A model from `trainbiomass`.
        areas: Areas. Polygons to add the mass up in, such as stands or paddocks.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        align: Align the terrain to the scan. Measure TERRAIN's offset from the scan on bare
            soil, and take it out. Default: true.
        canopy: Canopy. Crops and forest are measured with different sizes of pixel, voxel and
            cut-off. With auto, a plot is forest if its `h_p95` is over 5 m. Choices: auto,
            crop, forest. Default: auto.
        cell: Cell size (m). By default, a cell has the area of a training plot.
        device: Device. Where the network runs; auto takes a CUDA GPU if there is one. Choices:
            auto, cpu, cuda, mps. Default: auto.
        scheduler: Dask scheduler. The address of a Dask scheduler. Its workers then run the
            tiles or plots.
        output: Biomass map. The mass, the two ends of its 90% interval, and a code for each
            cell's status.
        totals: Totals. AREAS, each with its total mass and the share of it that was predicted.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        predicted: Cells with a mass.
    """

def leafwood(
    *,
    input: _Cloud,
    model: _Path | ModelFile | None = None,
    tree_field: str | None = None,
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    threshold: float = 0.5,
    passes: int | None = None,
    find_ground: bool = True,
    tile_points: int = 2400000,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    scheduler: str | None = None,
    output: _Path | None = None,
    wood: _Path | None = None,
    raster: _Path | None = None,
    summary: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Classes every point of a terrestrial scan as leaf or wood, with RandLA-Net.

    It takes single trees or whole stands of any size. Every point comes back in order with all
    its attributes and two more: `wood` (0 leaf, 1 wood, 255 not vegetation) and `wood_prob`.
    Points that are classed as ground or noise get 255 and NaN, and in an unclassified stand the
    ground is found. One model serves tripod, handheld and drone scans. The files of a folder
    are classed one by one, into a folder.

    Keys:
        input: Point cloud. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX, .npy or text; or
            a folder of them.
        model: Model. A model from `trainleafwood`, or an Open3D-ML checkpoint. By default the
            bundled model is used.
        tree_field: Tree id dimension. The dimension of the cloud that says which tree each
            point belongs to. SUMMARY and WOOD are split by it. Without it, SUMMARY finds the
            trees itself.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        threshold: Wood threshold. A point is called wood if its probability is at least this.
            Default: 0.5.
        passes: Passes. How many random samplings of the cloud are classed and averaged. By
            default there are 4 for up to 250,000 points, falling to 1 above 500,000.
        find_ground: Find the ground. If the cloud has no class 2, find the ground and class it
            as not vegetation. Default: true.
        tile_points: Points in a tile. A larger cloud is classed in tiles. Each million points
            in a tile take about 0.6 GB of memory, and up to twice that while the trees of a
            very large stand are found. Default: 2400000.
        device: Device. Where the network runs; auto takes a CUDA GPU if there is one. Choices:
            auto, cpu, cuda, mps. Default: auto.
        scheduler: Dask scheduler. The address of a Dask scheduler. Its workers then run the
            tiles or plots.
        output: Leaf and wood. A LAS or LAZ file. One that ends in .copc.laz opens at once in
            QGIS, but its points are in another order.
        wood: Wood only. The wood points alone, for other tools: LAS or LAZ, text for TreeQSM
            (.txt or .xyz), or .ply for raycloudtools. With several trees, it is a folder with a
            file for each.
        raster: Height and wood share. A raster of the scan from above, with a band for each.
        summary: Trees. Each tree's crown outline and measures, as `treemass` gives them.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        points: Points.
        wood_share: Wood's share of the vegetation points.
    """

def treemass(
    *,
    input: _Cloud,
    tree_field: str | None = None,
    species: str | None = None,
    wood_density: float | None = None,
    table: _Table | None = None,
    plots: _Table | None = None,
    model: _Path | ModelFile | None = None,
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    tile_points: int = 2400000,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    scheduler: str | None = None,
    output: _Path | None = None,
    crowns: _Path | None = None,
    cloud: _Path | None = None,
    totals: _Path | None = None,
    cylinders: _Path | None = None,
    mesh: _Path | None = None,
    wood: _Path | None = None,
    report: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Finds each tree in a terrestrial scan, and gives its diameter, height, wood volume and mass.

    It takes a raw stand, with or without its ground, or a folder of single trees. The volume is
    that of a cylinder model of the tree's wood. The mass needs a wood density, or a species to
    look one up by. A value that the scan cannot settle is NULL, and `status` says why.

    Keys:
        input: Point cloud. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX, .npy or text; or
            a folder of them.
        tree_field: Tree id dimension. The dimension of the cloud that says which tree each
            point belongs to. Without it, the trees are found.
        species: Species. A scientific name, such as Fagus sylvatica, for every tree that TABLE
            does not name.
        wood_density: Wood density (kg/m³). Oven-dry mass over fresh volume, for every tree that
            has none by its species. A value under 2 is taken as g/cm³.
        table: Inventory. Each tree's `species` or `wood_density`. It is joined by place, from
            points or columns `x` and `y`; or by a column `tree`, which holds the ids of
            TREE_FIELD or the files' names.
        plots: Plots. Polygons for TOTALS, in any CRS. With them, the files of a folder are
            tiles of one scan.
        model: Model. A model from `trainleafwood`, or an Open3D-ML checkpoint. By default the
            bundled model is used.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        tile_points: Points in a tile. A larger cloud is classed in tiles. Each million points
            in a tile take about 0.6 GB of memory, and up to twice that while the trees of a
            very large stand are found. Default: 2400000.
        device: Device. Where the network runs; auto takes a CUDA GPU if there is one. Choices:
            auto, cpu, cuda, mps. Default: auto.
        scheduler: Dask scheduler. The address of a Dask scheduler. Its workers then run the
            tiles or plots.
        output: Trees. A point at each stem.
        crowns: Crowns. Each crown's outline, with the same fields.
        cloud: Points by tree. Every point, in order, with `wood`, `wood_prob` and `tree`, which
            is 0 for none.
        totals: Totals. PLOTS with their stems, basal area, volume and mass on a hectare.
        cylinders: Cylinders. Every tree's cylinders in metres, with TreeQSM's columns.
        mesh: Mesh. The same, with an object for each tree.
        wood: Wood only. The wood points alone, for other tools: LAS or LAZ, text for TreeQSM
            (.txt or .xyz), or .ply for raycloudtools. With several trees, it is a folder with a
            file for each.
        report: Report. Each tree's model over its points, the doubtful ones first.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        trees: Trees.
        measured: Trees with a volume.
    """

def trainleafwood(
    *,
    input: _Cloud,
    label_field: str | None = None,
    leaf_labels: float | str | Sequence[float] | None = None,
    wood_labels: float | str | Sequence[float] | None = None,
    model: _Path | ModelFile | None = None,
    steps: int | None = None,
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    start: Literal["bundled", "compact", "paper"] = "bundled",
    validation: _Cloud | None = None,
    hold_out: float = 0.25,
    seed: int = 0,
    output: _Path | None = None,
    report: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Fine-tunes RandLA-Net on your own labelled trees, or trains it from scratch.

    Some trees are held out of training, and the report scores them before and after.

    Keys:
        input: Point cloud. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX, .npy or text; or
            a folder of them.
        label_field: Label dimension. The dimension that holds the labels. By default it is
            `label`, `scalar_label` or the fourth column of a text file with no header. A pair
            of files such as oak_leaf.txt and oak_wood.txt is one tree, and needs none.
        leaf_labels: Values that mean leaf. Such as 3,4,5. By default 0 is leaf and 1 is wood.
            If the cloud has no label dimension, these are classification codes.
        wood_labels: Values that mean wood. Points with any other value are left out.
        model: Model to start from. A Phytomass model or an Open3D-ML checkpoint. If there is
            none, START decides.
        steps: Steps. How long to train. By default it is 1,000 steps to fine-tune, 4,000 from
            scratch, and 100 epochs in the paper's preset.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        device: Device. Where the network runs; auto takes a CUDA GPU if there is one. Choices:
            auto, cpu, cuda, mps. Default: auto.
        start: Start from. bundled fine-tunes the bundled model. compact and paper start from
            random weights, in our small network or the paper's large one. Choices: bundled,
            compact, paper. Default: bundled.
        validation: Held-out trees. Labelled trees to score the model on. By default, a share of
            INPUT's trees is held out for that.
        hold_out: Share held out. The share of INPUT's trees that is kept out of training. With
            0, all are trained on and there is no score. Default: 0.25.
        seed: Seed. The same seed gives the same result. Default: 0.
        output: Model. A .safetensors file to give to `leafwood`.
        report: Report. Training curves and held-out scores.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        miou_before: Held-out mIoU before.
        miou_after: Held-out mIoU after.
    """

def scoreleafwood(
    *,
    input: _Cloud,
    label_field: str | None = None,
    leaf_labels: float | str | Sequence[float] | None = None,
    wood_labels: float | str | Sequence[float] | None = None,
    model: _Path | ModelFile | None = None,
    crs: str | int | CRS | None = None,
    units: Literal["m", "cm", "mm", "ft", "us-ft"] | None = None,
    merge: bool = False,
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto",
    predicted_field: str | None = None,
    output: _Path | None = None,
    report: _Path | None = None,
    progress: Callable[[float], None] | None = None,
) -> dict[str, Any]:
    """Scores a model on labelled trees: the confusion matrix, precision, recall, IoU and accuracy.

    Each tree is scored as a whole, and again for its crown alone, because trunks are easy. Use
    trees that the model was not trained on, or the score will be too high.

    Keys:
        input: Point cloud. LAS, LAZ, COPC, EPT, VPC, E57, PLY, PCD, PTS, PTX, .npy or text; or
            a folder of them.
        label_field: Label dimension. The dimension that holds the labels. By default it is
            `label`, `scalar_label` or the fourth column of a text file with no header. A pair
            of files such as oak_leaf.txt and oak_wood.txt is one tree, and needs none.
        leaf_labels: Values that mean leaf. Such as 3,4,5. By default 0 is leaf and 1 is wood.
            If the cloud has no label dimension, these are classification codes.
        wood_labels: Values that mean wood. Points with any other value are left out.
        model: Model. A Phytomass model or an Open3D-ML checkpoint. By default the bundled model
            is scored.
        crs: Cloud CRS. Set this if the cloud states no CRS, or a wrong one.
        units: Cloud units. The unit of the cloud's coordinates. By default it is that of its
            CRS, or metres if it has none. Choices: m, cm, mm, ft, us-ft.
        merge: Merge overlapping files. Join files that cover much the same ground, such as scan
            stations or flight strips. Default: false.
        device: Device. Where the network runs; auto takes a CUDA GPU if there is one. Choices:
            auto, cpu, cuda, mps. Default: auto.
        predicted_field: Predicted dimension. Score the labels in this dimension, such as
            another tool's, and run no model.
        output: Scores. A row for each whole tree and each crown, and then rows for all the
            trees together.
        report: Report. The tables, and a picture of each tree's errors.

    Returns a dict of:
        output: Its path or, if none was given, the result itself.
        miou: mIoU of all points together.
        mean_miou: Mean of the trees' mIoU.
        crown_miou: mIoU of the crowns' points.
        accuracy: Accuracy.
    """
