from __future__ import annotations

from dataclasses import dataclass
from itertools import chain
from math import isnan, nan
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..messages import PhytomassError, log, text_of
from .framework.base import Algorithm, Results, Run
from .framework.options import (
    LEAF_WOOD,
    ReadsClouds,
    device_option,
    leaf_wood_model_option,
    scheduler_option,
    tile_points_option,
    wood_output,
)
from .framework.parameters import Kind, declare

if TYPE_CHECKING:
    from ..lidar.io.vectors import Layer
    from ..models.files import ModelFile
    from ..trees.tree_table import TreeTable
    from ..trials.inventory import Inventory

_FIRST_COLUMNS = (
    "tree",
    "status",
    "dbh",
    "height",
    "stem_vol",
    "wood_vol",
    "agb",
    "agb_lo",
    "agb_hi",
)


@dataclass(frozen=True)
class TreeMass(ReadsClouds):
    """Finds each tree in a terrestrial scan, and gives its diameter, height, wood volume and mass.

    It takes a raw stand, with or without its ground, or a folder of single trees. The volume is that
    of a cylinder model of the tree's wood. The mass needs a wood density, or a species to look one
    up by. A value that the scan cannot settle is NULL, and `status` says why.
    """

    title = "Tree mass"
    group = LEAF_WOOD
    figures = {"trees": "Trees", "measured": "Trees with a volume"}

    tree_field: str | None = declare(
        Kind.DIMENSION,
        "Tree id dimension",
        "The dimension of the cloud that says which tree each point belongs to. Without it, the "
        "trees are found.",
    )
    species: str | None = declare(
        Kind.TEXT,
        "Species",
        "A scientific name, such as Fagus sylvatica, for every tree that TABLE does not name.",
    )
    wood_density: float | None = declare(
        Kind.NUMBER,
        "Wood density",
        "Oven-dry mass over fresh volume, for every tree that has none by its species. A value "
        "under 2 is taken as g/cm³.",
        unit="kg/m³",
        bounds=(0.05, 1500),
    )
    table: Path | Layer | None = declare(
        Kind.TABLE,
        "Inventory",
        "Each tree's `species` or `wood_density`. It is joined by place, from points or columns `x` "
        "and `y`; or by a column `tree`, which holds the ids of TREE_FIELD or the files' names.",
    )
    plots: Path | Layer | None = declare(
        Kind.LAYER,
        "Plots",
        "Polygons for TOTALS, in any CRS. With them, the files of a folder are tiles of one scan.",
    )
    model: Path | ModelFile | None = leaf_wood_model_option()
    tile_points: int = tile_points_option()
    device: str = device_option()
    scheduler: str | None = scheduler_option()
    output: Path | None = declare(
        Kind.NEW_LAYER, "Trees", "A point at each stem.", required=True, style="agb"
    )
    crowns: Path | None = declare(
        Kind.NEW_LAYER, "Crowns", "Each crown's outline, with the same fields.", style="crown"
    )
    cloud: Path | None = declare(
        Kind.NEW_CLOUD,
        "Points by tree",
        "Every point, in order, with `wood`, `wood_prob` and `tree`, which is 0 for none.",
        style="tree",
    )
    totals: Path | None = declare(
        Kind.NEW_LAYER,
        "Totals",
        "PLOTS with their stems, basal area, volume and mass on a hectare.",
        style="agb_ha",
    )
    cylinders: Path | None = declare(
        Kind.NEW_CSV, "Cylinders", "Every tree's cylinders in metres, with TreeQSM's columns."
    )
    mesh: Path | None = declare(Kind.NEW_MESH, "Mesh", "The same, with an object for each tree.")
    wood: Path | None = wood_output()
    report: Path | None = declare(
        Kind.NEW_REPORT, "Report", "Each tree's model over its points, the doubtful ones first."
    )

    def completed(self) -> Algorithm:
        if self.totals and self.plots is None:
            raise PhytomassError("TOTALS needs PLOTS, the polygons to sum the trees in.")
        return self

    def run(self, run: Run) -> Results:
        from ..trees.classifier import Classifier, loading

        with loading(self.model, self.device, self.scheduler) as model:
            from ..lidar.io.vectors import write_layer
            from ..lidar.io.writing import file_names
            from ..lidar.plots import local_polygons, read_plots
            from ..trees.totals import plot_totals
            from ..trees.tree_mass import Files, TreeMeasurer
            from .framework.inputs import one_cloud, separate_clouds
            from .framework.outputs import deliver

            plots = None if self.plots is None else read_plots(self.plots)
            is_one = plots is not None or not isinstance(self.input, Path)
            sources = [one_cloud(self, run)] if is_one else separate_clouds(self, run)
            usual, inventory = self._densities(several=len(sources) > 1)
            clouds = (source.open(plots_crs=plots.crs if plots else None) for source in sources)
            first = next(clouds)
            polygons = local_polygons(plots, first) if plots else None
            classifier = Classifier(
                model, self.device, tile_points=self.tile_points, scheduler=self.scheduler
            )
            files = Files(self.cloud, self.wood, self.cylinders, self.mesh, len(sources) > 1)
            measurer = TreeMeasurer(classifier, self.tree_field, files, run.provenance)
            names = file_names([source.name for source in sources])
            measurer.measure(names, chain([first], clouds), run.part(0, 0.95))
        table, provenance = measurer.table, measurer.provenance
        columns = self._columns(table, usual, inventory)
        if self.crowns:
            write_layer(table.crowns().with_columns(columns), self.crowns, provenance)
        if self.totals and plots and polygons is not None:
            totals = plots.with_columns(plot_totals(table, columns, polygons))
            write_layer(totals, self.totals, provenance)
        if self.report:
            from ..reports.tree_mass import tree_report

            report = tree_report(table, columns, measurer.to_draw)
            report.save(self.report, provenance["phytomass_model"])
        count, measured = len(table.trees), sum("wood_vol" in t.values for t in table.trees)
        log.info("Trees: %d, of which %d have a volume.", count, measured)
        results = deliver(table.stems().with_columns(columns), self.output, provenance)
        return results | {"trees": count, "measured": measured}

    def _densities(self, *, several: bool) -> tuple[float | None, Inventory | None]:
        """Read before the long work, so that a mistake in them is refused at once."""
        from ..trees.mass import density_of, in_kilograms
        from ..trials.inventory import read_inventory

        if self.species and not self.wood_density and not density_of(self.species):
            raise PhytomassError(
                f"No wood density is known for {self.species!r}. Give its scientific name, or "
                "WOOD_DENSITY."
            )
        id_names = [self.tree_field] if self.tree_field else ["file"] if several else None
        inventory = None if self.table is None else read_inventory(self.table, id_names)
        for value in [] if inventory is None else inventory.densities.tolist():
            if not isnan(value):
                in_kilograms(value, "A wood density in TABLE")
        return self.wood_density and in_kilograms(self.wood_density, "WOOD_DENSITY"), inventory

    def _columns(
        self, table: TreeTable, usual: float | None, inventory: Inventory | None
    ) -> dict[str, Any]:
        from ..trees.mass import mass_columns

        columns, count = table.columns(), len(table.trees)
        species, own = [""] * count, [nan] * count
        if inventory:
            ids = [text_of(each) for each in table.ids] if self.tree_field else table.files
            species, own = inventory.join(ids, table.stems())
        species = [name or self.species or "" for name in species]
        columns |= mass_columns(columns, species, own, usual)
        return {name: columns[name] for name in _FIRST_COLUMNS} | columns
