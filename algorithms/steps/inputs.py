"""From an algorithm's parameters to opened clouds and plots."""

from pathlib import Path
from typing import Any

from ... import PhytomassError
from ...lidar.cloud import Cloud, open_cloud
from ...lidar.common import listed
from ...lidar.raster_files import is_raster
from ...lidar.sources import cloud_name, cloud_paths, is_folder_of_clouds
from ...lidar.terrain.choice import Ground
from ..base import Run
from ..options import MeasuresHeights, ReadsClouds, ReadsPlots
from ..parameters import INPUT_PATHS


def input_paths(job: ReadsClouds, run: Run, source: Path | None = None) -> list[Path]:
    """The cloud files, without the job's other inputs if those lie among them."""
    others = tuple(
        getattr(job, p.name)
        for p in job.parameters()
        if p.kind in INPUT_PATHS and p.name != "input"
    )
    paths = cloud_paths(source or job.input, besides=others)
    run.protect(paths)
    return paths


def separate_clouds(
    job: ReadsClouds, run: Run, source: Path | None = None
) -> list[tuple[str, list[Path]]]:
    """Names and files: each file of a folder is a cloud, and anything else is one."""
    source = source or job.input
    paths = input_paths(job, run, source)
    if is_folder_of_clouds(source) and not job.merge:
        return [(cloud_name(path), [path]) for path in paths]
    return [(cloud_name(source.absolute()), paths)]


def open_as_told(job: ReadsClouds, paths: list[Path], **more: Any) -> Cloud:
    if not isinstance(job, ReadsPlots) and is_raster(paths[0]):
        raise PhytomassError(f"{paths[0].name} is a raster, and this job needs a point cloud.")
    heights = isinstance(job, MeasuresHeights) and job.ground == "zero"
    more["skips_buffers"] = isinstance(job, ReadsPlots)  # the others give back every point
    return open_cloud(
        paths, crs=job.crs, units=job.units, merge=job.merge, holds_heights=heights, **more
    )


def ground_of(job: MeasuresHeights, run: Run) -> Ground:
    if job.terrain and job.terrain.is_dir():
        run.protect(cloud_paths(job.terrain))
    return Ground(job.terrain, job.ground, job.align)


def dimension_of(cloud: Cloud, *names: str) -> str:
    """The first of `names` that the cloud has, in any letter case."""
    known = list(cloud.files[0].header.point_format.dimension_names)
    for name in names:
        for each in sorted(known, key=lambda each: each != name):
            if each.lower() == name.lower():
                return str(each)
    raise PhytomassError(
        f"{cloud.name} has no dimension {names[0]!r}. It has: {listed(reversed(known), 40)}."
    )
