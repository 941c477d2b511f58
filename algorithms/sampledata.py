from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .framework.base import Algorithm, Results, Run
from .framework.options import START, seed_option
from .framework.parameters import Kind, declare


@dataclass(frozen=True)
class SampleData(Algorithm):
    """Writes a simulated wheat trial, tree and stand, to try the other algorithms on.

    `trial.laz` is a drone's scan of lines in three replicates, and `flights` has sparser ones of
    five dates. `plots.gpkg` has each plot's true mass in `true_agb`, and in
    `cut_agb` a measured one for two plots in three; `cuts.csv` holds the same cuts as a field book.
    `corners.gpkg` has the trial's corners. `tree.laz` is a terrestrial scan with the true `label`,
    and `stand.laz` one of six trees with their `true_tree` as well.
    """

    title = "Make sample data"
    group = START

    ranges: int = declare(
        Kind.INTEGER,
        "Ranges",
        "How many plots lie end to end.",
        default=4,
        bounds=(1, 100),
        advanced=True,
    )
    rows: int = declare(
        Kind.INTEGER,
        "Rows",
        "How many plots lie side by side.",
        default=12,
        bounds=(1, 100),
        advanced=True,
    )
    stage: float = declare(
        Kind.NUMBER,
        "Growth stage",
        "0 is tillering, 0.35 stem elongation and 1 flowering.",
        default=0.8,
        bounds=(0, 1),
        advanced=True,
    )
    seed: int = seed_option()
    output: Path | None = declare(
        Kind.NEW_FOLDER, "Samples", "The folder to write the files to.", required=True
    )

    def run(self, run: Run) -> Results:
        import pyproj
        import shapely

        from ..lidar.io.vectors import new_layer
        from ..lidar.io.writing import CloudOutput
        from ..lidar.output_layout import new_cloud
        from ..simulation.samples import EPSG, sample_stand, sample_tree, sample_trial
        from .framework.outputs import deliver

        shape = self.ranges, self.rows
        trial = sample_trial(shape, self.stage, self.seed, run.part(0, 0.8))
        (tree, labels), crs, folder = sample_tree(self.seed), pyproj.CRS(EPSG), self.output
        plots = new_layer("plots", shapely.polygons(trial.outlines), crs, trial.field_book)
        numbers = {"corner": [1, 2, 3, 4]}
        layers = {
            "cuts.csv": plots,
            "plots.gpkg": plots.with_columns({"true_agb": trial.true_masses.round(1)}),
            "corners.gpkg": new_layer("corners", shapely.points(trial.corners), crs, numbers),
        }
        stand = sample_stand(self.seed)
        truth = {"label": stand.is_wood.astype("u1"), "true_tree": stand.trees}
        clouds = {
            "trial": new_cloud(trial.xyz, crs, run.provenance),
            "tree": new_cloud(tree, crs, run.provenance, label=labels),
            "stand": new_cloud(stand.xyz, crs, run.provenance, **truth),
        }
        flights = {
            str(day): new_cloud(xyz, crs, run.provenance) for day, xyz in trial.flights.items()
        }

        def kept(clouds: dict[str, Any], folder: Path | None) -> dict[str, Any]:
            output = CloudOutput(folder, is_folder=True)
            for name, cloud in clouds.items():
                with output.writer(name, cloud.header) as write:
                    write(cloud.points.array)
            return dict(output.kept)

        things = kept(clouds, folder) | {"flights": kept(flights, folder and folder / "flights")}
        for name, layer in layers.items():
            stem, ending = name.split(".")
            written = deliver(
                layer, folder and folder / name, run.provenance, geometry=ending != "csv"
            )
            things[stem] = written.get("output")
        return {} if folder else {"output": things}
