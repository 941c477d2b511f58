"""A forest inventory's species and wood densities, joined to trees by their ids or their places."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from ..compute.array_types import Array
from ..compute.neighbours import Neighbours
from ..lidar.frame import frame_around
from ..lidar.io.vectors import Layer
from ..messages import PhytomassError, listed, log
from .field_books import match_ids, numbers
from .table_files import read_table

FARTHEST = 2.0  # metres from a mapped stem to its tree
_SPECIES = "species", "scientific_name", "taxon", "latin_name", "binomial", "genus"
_DENSITY = "wood_density", "density", "wd"
_IDS = "tree", "tree_id", "id", "tag", "file"
_PLACES = ("x", "y"), ("easting", "northing")


@dataclass(frozen=True)
class Inventory:
    table: Layer
    species: list[str]
    densities: Array
    ids: list[str] | None
    places: Array | None  # (n, 2)

    def join(self, ids: Sequence[str], stems: Layer) -> tuple[list[str], list[float]]:
        """The species and density of each tree: empty and NaN where the table has none."""
        rows = self._nearest(stems) if self.ids is None else match_ids(ids, self.ids)
        found = len(rows) - rows.count(None)
        if not found:
            how = f"lies within {FARTHEST:g} m" if self.ids is None else "has the id"
            raise PhytomassError(f"No row of {self.table.name} {how} of any tree.")
        log.info("%d of %d trees are in %s.", found, len(rows), self.table.name)
        return (
            ["" if row is None else self.species[row] for row in rows],
            [np.nan if row is None else self.densities[row] for row in rows],
        )

    def _nearest(self, stems: Layer) -> list[int | None]:
        """A row and a tree are paired if each is the other's nearest."""
        xy = shapely.get_coordinates(stems.geometry)
        frame = frame_around(xy, stems.crs)
        ours = frame.from_map(xy, stems.crs)
        theirs = frame.from_map(np.asarray(self.places), self.table.crs or stems.crs)
        known = np.flatnonzero(np.isfinite(theirs).all(axis=1))
        if not len(known):
            return [None] * len(ours)
        apart, rows = (each[:, 0] for each in Neighbours(theirs[known]).nearest(ours))
        is_mutual = Neighbours(ours).nearest(theirs[known[rows]])[1][:, 0] == np.arange(len(ours))
        is_paired = is_mutual & (apart <= FARTHEST)
        return [int(row) if ok else None for row, ok in zip(known[rows], is_paired, strict=True)]


def read_inventory(source: Path | Layer, id_names: Sequence[str] | None) -> Inventory:
    """With `id_names`, the trees have the user's own ids, and a column may be named after them."""
    table = read_table(source, (*_SPECIES, *_DENSITY, *_IDS))
    fields = {_bare(name): name for name in reversed(table.fields.column_names)}

    def first(names: Sequence[str]) -> str | None:
        return next((fields[_bare(name)] for name in names if _bare(name) in fields), None)

    species, density = first(_SPECIES), first(_DENSITY)
    if not species and not density:
        raise PhytomassError(
            f"{table.name} needs a column `species` or `wood_density`. It has: "
            f"{listed(table.fields.column_names, 30)}."
        )
    names = table.texts(species) if species else [""] * len(table)
    if species and species.lower() != "genus" and table.find("genus"):  # then it may be the epithet
        pairs = zip(table.texts("genus"), names, strict=True)
        names = [n if n.lower().startswith(g.lower()) else f"{g} {n}".strip() for g, n in pairs]
    id_field, places = None if id_names is None else first((*id_names, *_IDS)), _places(table)
    if not id_field and places is None:
        raise PhytomassError(
            f"{table.name} cannot be joined to the trees. It needs their places, as points or as "
            "columns `x` and `y`; or their ids in a column `tree`, with TREE_FIELD."
        )
    densities = numbers(table, density) if density else np.full(len(table), np.nan)
    return Inventory(table, names, densities, table.texts(id_field) if id_field else None, places)


def _bare(name: str) -> str:
    """As "Wood density (g/cm³)" is `wood_density`: without case, separators or a unit."""
    return re.sub(r"[(\[].*|[\W_]", "", name).lower()


def _places(table: Layer) -> Array | None:
    if not shapely.is_missing(table.geometry).all():
        return shapely.bounds(shapely.centroid(table.geometry))[:, :2]
    pair = next((pair for pair in _PLACES if all(map(table.find, pair))), None)
    return np.column_stack([numbers(table, name) for name in pair]) if pair else None
