"""A parameter is declared once. The QGIS form, the CLI, the API and the reference all read it here.

QGIS loads the declarations, and on macOS its Python is 3.9.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from enum import Enum
from pathlib import Path
from typing import Any

from ...messages import PhytomassError


class Kind(Enum):
    """The values are the reference page's words."""

    CLOUD = "cloud or folder"
    SCAN = "cloud, raster or folder"
    LAYER = "vector layer"
    LAYERS = "list of layers or tables"
    TABLE = "table"
    FILE = "file"
    MODEL = "model file"
    FIELD = "field"
    FIELDS = "list of fields"
    DIMENSION = "dimension of the cloud"
    TEXT = "text"
    CRS = "CRS"
    NUMBER = "number"
    NUMBERS = "list of numbers"
    INTEGER = "whole number"
    FLAG = "yes or no"
    CHOICE = "choice"
    CHOICES = "list of choices"
    NEW_LAYER = "new vector layer"
    NEW_RASTER = "new raster"
    NEW_CLOUD = "new cloud"
    NEW_MODEL = "new model file"
    NEW_TABLE = "new table"
    NEW_CSV = "new CSV file"
    NEW_MESH = "new mesh"
    NEW_REPORT = "new report"
    NEW_FOLDER = "folder to write to"


CLOUDS, TABLES = (Kind.CLOUD, Kind.SCAN), (Kind.LAYER, Kind.LAYERS, Kind.TABLE)
INPUTS = (*CLOUDS, *TABLES, Kind.FILE, Kind.MODEL)
LISTS = (Kind.LAYERS, Kind.FIELDS, Kind.NUMBERS, Kind.CHOICES)
SUFFIXES = {
    Kind.NEW_LAYER: (".gpkg", ".csv", ".geojson", ".shp", ".fgb"),
    Kind.NEW_RASTER: (".tif", ".tiff"),
    Kind.NEW_CLOUD: (".laz", ".las", ""),
    Kind.NEW_TABLE: (".csv", ".xlsx", ".gpkg"),
    Kind.NEW_CSV: (".csv",),
    Kind.NEW_MESH: (".obj",),
    Kind.NEW_REPORT: (".html", ".htm"),
}


@dataclass(frozen=True)
class Parameter:
    kind: Kind
    label: str
    help: str
    default: Any = None
    required: bool = False
    advanced: bool = False
    unit: str = ""
    bounds: tuple[float, float] = (-math.inf, math.inf)
    choices: tuple[str, ...] = ()
    more_suffixes: tuple[str, ...] = ()  # that an output may have, besides those of its kind
    or_folder: bool = False  # QGIS's dialog also offers to pick a folder
    lies_beside: bool = False  # an output that is written beside OUTPUT unless it is given a path
    style: str = ""  # how QGIS draws an output
    name: str = ""  # filled in from the field

    @property
    def key(self) -> str:
        return self.name.upper()

    @property
    def is_output(self) -> bool:
        return self.kind.name.startswith("NEW_")

    def describe(self) -> str:
        """The help, with the unit, choices and default."""
        default = ", ".join(self.default) if isinstance(self.default, tuple) else self.default
        default = str(default).lower() if self.kind is Kind.FLAG else default
        details = [
            f"{self.label}{f' ({self.unit})' if self.unit else ''}.",
            self.help,
            f"Choices: {', '.join(self.choices)}." if self.choices else "",
            "" if self.default is None else f"Default: {default}.",
        ]
        return " ".join(filter(None, details))

    def parse(self, value: Any) -> Any:
        """The value in its proper type, from whatever a form, a shell or a program gives."""
        if value is None or (isinstance(value, (str, list, tuple, dict)) and not len(value)):
            if self.required:
                raise PhytomassError(f'{self.key} ("{self.label}") is required.')
            return self.default
        if self.kind not in LISTS:
            return self._parse_one(value)
        items = value if isinstance(value, (list, tuple)) else [value]
        if self.kind is not Kind.LAYERS:
            items = split_list(items)
        return tuple(self._parse_one(item) for item in items)

    def _parse_one(self, value: Any) -> Any:
        kind = self.kind
        if kind in INPUTS or self.is_output:
            if not isinstance(value, (str, os.PathLike)):
                return self._parse_object(value)
            path = Path(value).expanduser()
            suffixes = (*SUFFIXES.get(kind, ()), *self.more_suffixes)
            if suffixes and path.suffix.lower() not in suffixes and not path.is_dir():
                endings = ", ".join(filter(None, suffixes))
                raise PhytomassError(
                    f"{self.key} is {path.name!r}; it must end in one of {endings}."
                )
            return path
        if kind in (Kind.NUMBER, Kind.NUMBERS, Kind.INTEGER):
            return self._parse_number(value)
        if kind is Kind.FLAG:
            if str(value).lower() not in ("true", "false", "1", "0"):
                raise PhytomassError(f"{self.key} is {value!r}; it must be true or false.")
            return str(value).lower() in ("true", "1")
        if kind is Kind.TEXT and isinstance(value, (list, tuple)):  # such as a list of dates
            return ",".join(f"{v:%Y-%m-%d}" if isinstance(v, date) else str(v) for v in value)
        if self.choices and str(value).lower() not in self.choices:
            raise PhytomassError(
                f"{self.key} is {value!r}; it must be one of {', '.join(self.choices)}."
            )
        return str(value).lower() if self.choices else str(value)

    def _parse_object(self, value: Any) -> Any:
        if self.kind in TABLES:
            from ...lidar.io.data_frames import as_layer

            return as_layer(self.key, value)
        if self.kind in (*CLOUDS, Kind.MODEL):
            from .python_values import as_clouds, as_model

            return (as_clouds if self.kind in CLOUDS else as_model)(self.key, value)
        raise PhytomassError(f"{self.key} must be a path, not {type(value).__name__}.")

    def _parse_number(self, value: Any) -> float:
        try:
            number = float(value)
        except (TypeError, ValueError):
            number = math.nan
        low, high = self.bounds
        if not low <= number <= high or (self.kind is Kind.INTEGER and not number.is_integer()):
            raise PhytomassError(
                f"{self.key} is {value!r}; it must be a {self.kind.value} from {low:g} to {high:g}."
            )
        return int(number) if self.kind is Kind.INTEGER else number


def split_list(value: Any) -> list[str]:
    """The parts of a text, or of each in a list, between commas or semicolons."""
    items = value if isinstance(value, (list, tuple)) else [value]
    return [part.strip() for item in items for part in str(item).replace(";", ",").split(",")]


def paths_in(values: Iterable[Any]) -> list[Path]:
    """The files among parsed values, those in lists too."""
    groups = (
        each if isinstance(each, tuple) else getattr(each, "members", [each]) for each in values
    )
    return [item for group in groups for item in group if isinstance(item, Path)]


def declare(kind: Kind, label: str, help: str, **details: Any) -> Any:
    """A dataclass field that is a parameter."""
    parameter = Parameter(kind, label, help, **details)
    return field(default=parameter.default, metadata={"parameter": parameter})
