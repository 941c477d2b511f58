"""Make __init__.pyi from the declarations, so that editors know every algorithm and key."""

import textwrap

from phytomass.algorithms.framework.parameters import Kind, Parameter
from phytomass.algorithms.framework.python_api import docstring_of
from phytomass.algorithms.registry import ALGORITHMS

_OPENING = """# Generated from the declarations by `python3 tools/dev.py docs`.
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
"""
_TYPES = {
    Kind.CLOUD: "_Cloud",
    Kind.SCAN: "_Cloud",
    Kind.LAYER: "_Table",
    Kind.TABLE: "_Table",
    Kind.LAYERS: "Sequence[_Table]",
    Kind.MODEL: "_Path | ModelFile",
    Kind.FIELD: "str",
    Kind.FIELDS: "str | Sequence[str]",
    Kind.DIMENSION: "str",
    Kind.TEXT: "str",
    Kind.CRS: "str | int | CRS",
    Kind.NUMBER: "float",
    Kind.NUMBERS: "float | str | Sequence[float]",
    Kind.INTEGER: "int",
    Kind.FLAG: "bool",
    Kind.CHOICE: "Literal[{choices}]",
    Kind.CHOICES: "str | Sequence[Literal[{choices}]]",
}


def _argument(parameter: Parameter) -> str:
    kind = _TYPES.get(parameter.kind, "_Path").format(choices=repr(parameter.choices)[1:-1])
    kind += " | Sequence[str | date]" if parameter.name == "dates" else ""
    if parameter.required:
        return f"{parameter.name}: {kind}"
    kind += " | None" if parameter.default is None else ""
    return f"{parameter.name}: {kind} = {parameter.default!r}"


def stub_file() -> str:
    parts = [_OPENING]
    for name, algorithm in ALGORITHMS.items():
        arguments = [
            "*",
            *map(_argument, algorithm.parameters(for_python=True)),
            "progress: Callable[[float], None] | None = None",
        ]
        inside = "".join(f"    {argument},\n" for argument in arguments).replace("'", '"')
        docstring = textwrap.indent(f'"""{docstring_of(algorithm)}\n"""', "    ")
        parts.append(f"def {name}(\n{inside}) -> dict[str, Any]:\n{docstring}\n")
    return "\n".join(parts)
