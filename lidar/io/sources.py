"""Which files an INPUT stands for."""

import json
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from ...messages import PhytomassError, listed, log
from .ept import open_ept
from .las import CloudFile, LasFile, reading
from .other_formats import PDAL_READERS, TEXT_SUFFIXES, ConvertedFile
from .raster_files import RASTER_SUFFIXES, RasterFile, is_raster

_LAS_SUFFIXES = (".las", ".laz")
_VIRTUAL_SUFFIXES = (".vpc", ".vpz")
_CLOUD_SUFFIXES = (*_LAS_SUFFIXES, ".npy", ".pts", *(set(PDAL_READERS) - {".json"}))


Member = Path | CloudFile  # a file to open, or a cloud in memory


@dataclass(frozen=True)
class CloudList:
    """Clouds that a Python program gave."""

    name: str
    names: list[str]  # of the members
    members: list[Member]
    is_one_cloud: bool = False  # it was given alone, and not in a list


Source = Path | CloudList


def is_collection(source: Source) -> bool:
    """Whether its members may be separate clouds: it is a list or a folder, but not an EPT's."""
    if isinstance(source, CloudList):
        return not source.is_one_cloud
    return source.is_dir() and not (source / "ept.json").exists()


def members_of(source: Source, *, besides: Sequence[Path] = ()) -> list[Member]:
    if isinstance(source, CloudList):
        return source.members
    return list(cloud_paths(source, besides=besides))


def names_of(source: Source, members: Sequence[Member]) -> list[str]:
    if isinstance(source, CloudList):
        return source.names
    return [cloud_name(member) for member in members if isinstance(member, Path)]


def cloud_name(path: Path) -> str:
    return path.parent.name if path.name == "ept.json" else path.stem.removesuffix(".copc")


def cloud_paths(source: Path, *, besides: Sequence[Path] = ()) -> list[Path]:
    """The file itself, the members of a VPC, or the clouds in a folder `besides` other inputs.

    A folder's rasters count only if it has no cloud, and its text files only if it has neither.
    """
    if not source.exists():
        raise PhytomassError(f"{source} does not exist.")
    if source.suffix.lower() in _VIRTUAL_SUFFIXES:
        return _virtual_members(source)
    if not is_collection(source):
        return [source / "ept.json" if source.is_dir() else source]
    others = {path.resolve() for path in besides}
    with reading(source):
        files = sorted(
            path
            for path in source.iterdir()
            if path.is_file() and not path.name.startswith(".") and path.resolve() not in others
        )
    rasters = [path for path in files if is_raster(path)]
    text = [p for p in files if p.suffix.lower() in TEXT_SUFFIXES and not is_raster(p)]
    clouds = [path for path in files if path.suffix.lower() in _CLOUD_SUFFIXES]
    if rasters and not clouds and any(p.suffix.lower() == ".xyz" for p in text):
        clouds, text = text, []  # as where results were saved beside clouds in text
    clouds = clouds or rasters
    if clouds and text:  # beside real cloud files, text is notes or field data
        log.warning("Text files beside the clouds are left out: %s", listed(p.name for p in text))
    # QGIS leaves a.copc.laz beside each a.laz that it has shown.
    plain = {path.stem for path in clouds if path.suffix.lower() in _LAS_SUFFIXES}
    clouds = [p for p in clouds if not (p.name.endswith(".copc.laz") and cloud_name(p) in plain)]
    if not clouds and not text:
        raise PhytomassError(f"The folder {source} holds no point cloud or raster.")
    return clouds or text


def _virtual_members(source: Path) -> list[Path]:
    """Of a virtual point cloud. A .vpz is one in a zip."""
    with reading(source):
        if source.suffix.lower() == ".vpz":
            with zipfile.ZipFile(source) as archive:
                names = [name for name in archive.namelist() if name.lower().endswith(".vpc")]
                if len(names) != 1:
                    raise ValueError("it should hold one .vpc file.")
                content = archive.read(names[0])
        else:
            content = source.read_bytes()
        features = json.loads(content)["features"]
        return [source.parent / next(iter(f["assets"].values()))["href"] for f in features]


def open_file(path: Member, *, keep_zeros: bool = False, keep_crs: bool = False) -> CloudFile:
    """The options are those of `RasterFile`."""
    if not isinstance(path, Path):
        return path
    suffix = path.suffix.lower()
    if not path.is_file():
        problem = "is a folder. List its files." if path.is_dir() else "does not exist."
        raise PhytomassError(f"{path} {problem}")
    if suffix in _LAS_SUFFIXES:
        return LasFile(path)
    if is_raster(path):
        return RasterFile(path, keep_zeros=keep_zeros, keep_crs=keep_crs)
    if path.name == "ept.json" and (tiled := open_ept(path)):
        return tiled
    if suffix in (*_CLOUD_SUFFIXES, *TEXT_SUFFIXES) or path.name == "ept.json":
        return ConvertedFile(path)
    known = ", ".join(
        sorted((*_CLOUD_SUFFIXES, *TEXT_SUFFIXES, *RASTER_SUFFIXES, *_VIRTUAL_SUFFIXES))
    )
    raise PhytomassError(
        f"{path} is not a point cloud or a raster. These are read: {known} and ept.json."
    )


def refuse_repeats(files: list[CloudFile]) -> None:
    low = np.array([file.header.mins[:2] for file in files])
    high = np.array([file.header.maxs[:2] for file in files])
    areas = (high - low).prod(axis=1)
    tree = shapely.STRtree(boxes := shapely.box(*low.T, *high.T))
    for start in range(0, len(files), 256):  # so that files which all overlap are refused at once
        own, others = tree.query(boxes[start : start + 256]) + [[start], [0]]
        sides = np.minimum(high[own], high[others]) - np.maximum(low[own], low[others])
        is_repeat = sides.clip(0).prod(axis=1) > 0.7 * np.maximum(areas[own], areas[others])
        if repeats := np.c_[own, others][is_repeat & (others < own)].tolist():
            index, other = min(repeats)
            raise PhytomassError(
                f"{files[other].path.name} and {files[index].path.name} cover much the same ground, so "
                "they are dates or duplicates, not tiles. Run them one at a time, or set MERGE to "
                "join them. `plottraits` and `biomass` take them as flights if their names hold "
                "dates, or if you set DATES."
            )
