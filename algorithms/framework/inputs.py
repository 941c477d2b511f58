"""From an algorithm's parameters to the clouds and plots that the lower packages take."""

from __future__ import annotations

from pathlib import Path

from ...lidar.cloud import CloudSource
from ...lidar.io.raster_files import is_raster
from ...lidar.io.sources import (
    CloudList,
    Member,
    Source,
    cloud_name,
    is_collection,
    members_of,
    names_of,
)
from ...lidar.terrain.choice import Ground
from ...messages import PhytomassError, listed
from .base import Run
from .options import FindsHeights, ReadsClouds, ReadsScans
from .parameters import paths_in


def one_cloud(job: ReadsClouds, run: Run, source: Source | None = None) -> CloudSource:
    """INPUT, or else `source`, with all its files as tiles of one cloud."""
    source = source or job.input
    name = source.name if isinstance(source, CloudList) else cloud_name(source.absolute())
    return _as_told(job, name, _members(job, run, source))


def separate_clouds(job: ReadsClouds, run: Run, source: Source | None = None) -> list[CloudSource]:
    """The same, but each file of a folder or a list is a cloud by itself, unless MERGE is set."""
    source = source or job.input
    if job.merge or not is_collection(source):
        return [one_cloud(job, run, source)]
    members = _members(job, run, source)
    return [
        _as_told(job, name, [member]) for name, member in zip(names_of(source, members), members)
    ]


def named_cloud(source: Source, name: str) -> Source:
    """The part of a folder, list or dict that a field book names. With no name, the whole."""
    if isinstance(source, Path):
        return source / name.replace("\\", "/")
    if not name:
        return source
    known = name if name in source.names else cloud_name(Path(name))
    if source.names.count(known) != 1:
        raise PhytomassError(
            f"{source.name} must have one cloud named {name}. It has: {listed(source.names)}."
        )
    return CloudList(name, [known], [source.members[source.names.index(known)]], is_one_cloud=True)


def other_inputs(job: ReadsClouds) -> list[Path]:
    """They are no part of INPUT, though they may lie in its folder."""
    return paths_in(getattr(job, p.name) for p in job.parameters() if p.name != "input")


def _members(job: ReadsClouds, run: Run, source: Source) -> list[Member]:
    members = members_of(source, besides=other_inputs(job))
    run.protect(paths_in(members))
    return members


def _as_told(job: ReadsClouds, name: str, members: list[Member]) -> CloudSource:
    first, is_plot_job = members[0], isinstance(job, ReadsScans)
    if not is_plot_job and isinstance(first, Path) and is_raster(first):
        raise PhytomassError(f"{first.name} is a raster, and this job needs a point cloud.")
    return CloudSource(
        name,
        members,
        job.crs,
        job.units,
        job.merge,
        holds_heights=isinstance(job, FindsHeights) and job.ground == "zero",
        skips_buffers=is_plot_job,  # the other jobs give back every point
    )


def ground_of(job: FindsHeights, run: Run) -> Ground:
    if job.terrain and is_collection(job.terrain):
        run.protect(paths_in(members_of(job.terrain)))
    return Ground(job.terrain, job.ground, job.align)
