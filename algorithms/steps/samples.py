"""The work of `sampledata`."""

from dataclasses import replace
from pathlib import Path

import laspy
import numpy as np
import pyproj
import shapely

from ...lidar.common import Array
from ...lidar.las_crs import write_crs
from ...lidar.vectors import new_layer, write_layer
from ...lidar.writing import cloud_writer, provenance_record
from ...simulation.cereals import Crop
from ...simulation.crop_scans import DRONE, scan_trial
from ...simulation.surfaces import uneven_slope
from ...simulation.tree_scans import scan_tree
from ...simulation.trees import random_habit
from ..base import Run
from ..sampledata import SampleData

CRS = pyproj.CRS(32755)
ORIGIN = np.array([446_000.0, 6_170_000.0, 135.0])
BEARING = np.radians(20)
CUT_ERROR = 0.05


def on_the_map(points: Array) -> Array:
    turn = np.array(
        [[np.cos(BEARING), np.sin(BEARING), 0], [-np.sin(BEARING), np.cos(BEARING), 0], [0, 0, 1]]
    )
    axes = points.shape[-1]
    return np.asarray(points @ turn[:axes, :axes] + ORIGIN[:axes])


def write_cloud(path: Path, xyz: Array, provenance: dict[str, str], **extra: np.ndarray) -> None:
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales, header.offsets = np.full(3, 0.001), np.floor(xyz.min(axis=0))
    header.system_identifier = "Simulated by Phytomass"
    write_crs(header, CRS)
    header.vlrs.append(provenance_record(provenance))
    header.add_extra_dims(
        [laspy.ExtraBytesParams(name, values.dtype) for name, values in extra.items()]
    )
    cloud = laspy.LasData(header)
    cloud.xyz = xyz
    cloud.return_number[:] = cloud.number_of_returns[:] = 1
    for name, values in extra.items():
        cloud[name] = values
    with cloud_writer(path, header) as writer:
        writer.write(cloud.points.array)


def write_samples(job: SampleData, run: Run) -> None:
    rng, folder, count = np.random.default_rng(job.seed), job.output, job.ranges * job.rows
    folder.mkdir()
    plots = []
    for plot in scan_trial(
        Crop(stage=job.stage), DRONE, (job.ranges, job.rows), uneven_slope(rng, 0.02, 0.04), rng
    ):
        plots.append(plot)
        run.progress(0.8 * len(plots) / count)
    write_cloud(
        folder / "trial.laz",
        on_the_map(np.concatenate([plot.xyz for plot in plots])),
        run.provenance,
    )
    masses = np.array([plot.mass for plot in plots])
    cuts = np.where(
        rng.permutation(count) < 2 * count / 3, masses * rng.normal(1, CUT_ERROR, count), np.nan
    ).round()
    columns = {
        "plot": np.arange(1, count + 1),
        "range": [plot.row + 1 for plot in plots],
        "row": [plot.column + 1 for plot in plots],
        "genotype": [f"Line {number:02}" for number in range(1, count + 1)],
        "sowing": ["dense" if plot.crop.plants > 100 else "thin" for plot in plots],
        "cut_agb": cuts,
    }
    corners = np.array([plot.corners for plot in plots])
    layer = new_layer("plots", shapely.polygons(on_the_map(corners)), CRS, columns)
    write_layer(layer, folder / "cuts.csv", run.provenance)
    write_layer(
        layer.with_columns({"true_agb": masses.round(1)}), folder / "plots.gpkg", run.provenance
    )
    outer = np.array(
        [corners[0, 0], corners[job.rows - 1, 1], corners[-1, 2], corners[-job.rows, 3]]
    )
    write_layer(
        new_layer("corners", shapely.points(on_the_map(outer)), CRS, {"corner": [1, 2, 3, 4]}),
        folder / "corners.gpkg",
        run.provenance,
    )
    rng = np.random.default_rng([job.seed, 1])
    habit = replace(
        random_habit(rng, 14),
        conifer=False,
        stem_radius=0.17,
        bare_share=0.3,
        crown_radius=4,
        fork_at=0.42,
        branch_angle=1.2,
        side_branches=2.2,
        wiggle=0.16,
        rise=0.03,
        dead_branches=0,
        lean=0.03,
        buttress=0.3,
        leaf_length=0.13,
        leafy_reach=0.7,
        shoot_reach=0.5,
        curtains=0,
        leaf_spread=0.08,
        leaf_tilt=0.7,
        leaf_area_index=2,
    )
    xyz, labels = scan_tree(habit, rng, rays=600_000)
    write_cloud(folder / "tree.laz", xyz + ORIGIN + [-30, 0, 0], run.provenance, label=labels)
