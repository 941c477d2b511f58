"""Vector layers in and out, as Arrow tables, so that every input value is kept as it was."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyogrio
import pyproj
import shapely
from numpy.typing import NDArray

from ...messages import PhytomassError, listed, log, text_of
from .las import reading
from .literal_paths import plain_input, plain_output
from .text_encoding import encoding_of

DRIVERS = {".gpkg": "GPKG", ".geojson": "GeoJSON", ".shp": "ESRI Shapefile", ".fgb": "FlatGeobuf"}
_MOST_IN_A_SHEET = 2**20 - 1, 2000  # rows under the header, and the columns that GDAL writes


@dataclass(frozen=True)
class Layer:
    name: str
    fields: pa.Table
    geometry: NDArray[Any]  # None where a row has none
    crs: pyproj.CRS | None = None
    frame: Any = None  # the DataFrame that its first fields came from

    def __len__(self) -> int:
        return len(self.geometry)

    def find(self, field: str) -> str | None:
        names = self.fields.column_names
        alike = (name for name in names if name.lower() == field.strip().lower())
        return field if field in names else next(alike, None)

    def column(self, field: str) -> pa.ChunkedArray:
        found = self.find(field)
        if found is None:
            known = listed(self.fields.column_names, 30) or "none"
            raise PhytomassError(f"{self.name} has no field {field!r}. Its fields: {known}.")
        return self.fields[found]

    def values(self, field: str) -> list[Any]:
        return list(self.column(field).to_pylist())

    def texts(self, field: str) -> list[str]:
        return [text_of(value) for value in self.values(field)]

    def plain_fields(self) -> pa.Table:
        """With coded text spelt out."""
        fields = self.fields
        for place, field in enumerate(fields.schema):
            if pa.types.is_dictionary(field.type):
                kind = field.type.value_type
                fields = fields.set_column(place, field.with_type(kind), fields[place].cast(kind))
        return fields

    def take(self, rows: NDArray[np.integer]) -> "Layer":
        fields = self.fields.take(rows) if self.fields.num_columns else self.fields
        frame = None if self.frame is None else self.frame.iloc[rows]
        return replace(self, fields=fields, geometry=self.geometry[rows], frame=frame)

    def with_columns(self, columns: dict[str, Any]) -> "Layer":
        """NaN becomes NULL. An input field that has one of the new names is kept under another."""
        taken = {name.lower() for name in (*columns, *self.fields.column_names)}
        kept = {}
        for name in self.fields.column_names:
            new = name
            if name.lower() in map(str.lower, columns):
                numbered = (f"{name[: 9 - len(str(n))]}_{n}" for n in range(1, 1000))
                new = next(each for each in numbered if each.lower() not in taken)
                taken.add(new.lower())
                log.warning("The field %s of %s is kept as %s.", name, self.name, new)
            kept[self.fields.field(name).with_name(new)] = self.fields[name]
        for name, values in columns.items():
            column = _column(values)
            kept[pa.field(name, column.type)] = column
        return replace(self, fields=pa.table(list(kept.values()), schema=pa.schema(list(kept))))


def _column(values: Any) -> pa.Array:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    array = np.asarray(values)
    if array.dtype.kind in "fiu":
        # Straight from the buffer: pa.array would import pandas wherever that is installed.
        array = np.ascontiguousarray(array, float if array.dtype.kind == "f" else np.int64)
        is_known = np.isfinite(array) & ~getattr(values, "mask", np.False_)
        present = pa.py_buffer(np.packbits(is_known, bitorder="little"))
        return pa.Array.from_buffers(
            pa.from_numpy_dtype(array.dtype), len(array), [present, pa.py_buffer(array)]
        )
    return pa.array(list(values), pa.string())


def coded(names: Sequence[str | None], codes: NDArray[np.integer]) -> pa.Array:
    """A column of text that stores each name once. A code of -1 is NULL."""
    distinct = pa.array(names, pa.string()).dictionary_encode()
    places = np.r_[distinct.indices.fill_null(-1), -1].astype(np.min_scalar_type(-len(names) - 1))[
        codes
    ]
    return pa.DictionaryArray.from_arrays(pa.array(places, mask=places < 0), distinct.dictionary)


def new_layer(name: str, geometry: Any, crs: pyproj.CRS | None, columns: dict[str, Any]) -> Layer:
    return Layer(name, pa.table({}), np.asarray(geometry, object), crs).with_columns(columns)


def split_source(source: Path) -> tuple[Path, str | None]:
    """QGIS names one layer of a file as `plots.gpkg|layername=2024`."""
    path, _, layer = str(source).partition("|layername=")
    return Path(path), layer or None


def read_layer(source: Path | Layer) -> Layer:
    if isinstance(source, Layer):
        return source
    path, layer = split_source(source)
    if not path.exists():
        raise PhytomassError(f"{path} does not exist.")
    with reading(path), plain_input(path) as file:
        if layer is None:
            layers = pyogrio.list_layers(file)
            names = [name for name, kind in layers if kind] or [name for name, _ in layers]
            if len(names) > 1:
                raise PhytomassError(
                    f"{path.name} has several layers ({listed(names)}). Name one: "
                    f"{path.name}|layername={names[0]}"
                )
            layer = names[0]
        # QGIS shows a GeoPackage's key as a field, and it may be the plots' id.
        about = pyogrio.read_info(file, layer=layer) if path.suffix.lower() == ".gpkg" else {}
        own_ids = not about.get("fid_column", "_").startswith("_")
        # Each field of a batch is given room for all the batch's rows, however few there are.
        batch = min(about.get("features", 0), 2**16) if about.get("features", 0) > 0 else 2**12
        table = pyogrio.read_arrow(
            file,
            layer,
            _unstated_encoding(file),
            return_fids=own_ids,
            read_geometry=False,
            batch_size=batch,
        )[1]
        table.validate(full=True)  # text that is not in the stated encoding
        # This reader turns curves, such as the circles that QGIS draws, into polygons.
        meta, _, shapes, _ = pyogrio.raw.read(file, layer=layer, columns=[], return_fids=True)
        if shapes is None:
            return Layer(path.name, table, np.full(len(table), None))
        geometry = shapely.from_wkb(shapes, on_invalid="fix")
        crs = pyproj.CRS(meta["crs"]) if meta["crs"] else None
        if crs is not None and (crs.is_engineering or crs.name.startswith("Undefined")):
            crs = None
        return Layer(path.name, table, geometry, crs)


def _unstated_encoding(path: Path) -> str | None:
    """That of a shapefile's text, if neither a .cpg file nor the table's own header gives it."""
    table, code_page = (
        path.with_suffix(end if path.suffix.islower() else end.upper()) for end in (".dbf", ".cpg")
    )
    if path.suffix.lower() != ".shp" or code_page.exists() or not table.exists():
        return None
    content = table.read_bytes()
    if content[29:30] != b"\0":
        return None
    records = content[int.from_bytes(content[8:10], "little") :].replace(b"\0", b" ")
    return encoding_of(b" ".join(records.split())).replace("_", "-")


def write_layer(layer: Layer, path: Path, provenance: dict[str, str]) -> None:
    suffix = path.suffix.lower()
    if suffix == ".csv":
        from .csv_files import write_csv  # slow to import

        write_csv(layer.fields, path)
        return
    if suffix == ".xlsx":
        _write_workbook(layer, path)
        return
    names = {name.lower() for name in layer.fields.column_names}
    column, key = (
        next(n for n in (base, f"{base}_1", f"{base}_2") if n not in names)
        for base in ("geom", "fid")
    )
    if layer.find("fid") and _is_rising_key(layer.values("fid")):
        key = layer.find("fid") or key
    geometry = layer.geometry
    one_of_each = geometry[np.unique(shapely.get_type_id(geometry), return_index=True)[1]]
    kinds = {shape.geom_type for shape in one_of_each if shape is not None}
    if kinds == {"Polygon", "MultiPolygon"}:
        kinds = {"MultiPolygon"}
        geometry = np.array(
            [shapely.MultiPolygon([g]) if isinstance(g, shapely.Polygon) else g for g in geometry]
        )
    kind = "Unknown" if len(kinds) > 1 else next(iter(kinds), "Polygon")
    options = {
        ".gpkg": {"FID": key, "GEOMETRY_NAME": column},
        ".fgb": {"SPATIAL_INDEX": "NO"},
        ".geojson": _geojson_crs(layer.crs),
    }
    shapes = pa.array(list(shapely.to_wkb(geometry)), pa.binary())
    try:
        with plain_output(path) as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "'crs' was not provided|Normalized/laundered")
            pyogrio.write_arrow(
                layer.plain_fields().append_column(column, shapes),
                file,
                layer=path.stem,
                driver=DRIVERS[suffix],
                geometry_name=column,
                geometry_type=kind
                + (" Z" if kind != "Unknown" and shapely.has_z(geometry).any() else ""),
                crs=layer.crs.to_wkt() if layer.crs else None,
                layer_metadata=provenance if suffix == ".gpkg" else None,
                layer_options=options.get(suffix),
            )
            # GDAL can close a file on a full disk without a word.
            written = len(pyogrio.raw.read(file, columns=[])[2])
            if suffix == ".shp":
                _log_shortened(layer.fields.column_names, pyogrio.read_info(file)["fields"], path)
    except RuntimeError as error:
        hint = "" if isinstance(error, pyogrio.errors.FieldError) else " Is the disk full?"
        raise PhytomassError(f"Cannot write {path.name}.{hint} GDAL says: {error}") from error
    if written != len(layer):
        raise PhytomassError(
            f"Cannot write {path.name}: {written} of {len(layer)} rows were stored. Is the disk full?"
        )


def _geojson_crs(crs: pyproj.CRS | None) -> dict[str, str]:
    """GDAL names only a CRS that has an EPSG code, and any other would be read back as degrees."""
    if crs is not None and crs.to_json_dict().get("id", {}).get("authority") in ("EPSG", "OGC"):
        return {}
    name = crs.to_wkt() if crs else 'LOCAL_CS["Undefined",UNIT["metre",1]]'
    member = {"crs": {"type": "name", "properties": {"name": name}}}
    return {"FOREIGN_MEMBERS_COLLECTION": json.dumps(member)}


def _log_shortened(names: list[str], stored: list[str], path: Path) -> None:
    if cut := [f"{old} is {new}" for old, new in zip(names, stored, strict=False) if old != new]:
        log.warning("A shapefile's names are short, so in %s: %s.", path.name, listed(cut, 50))


def _is_rising_key(values: list[Any]) -> bool:
    """A GeoPackage lists rows by key, so any other `fid` stays an ordinary field."""
    return all(isinstance(value, int) for value in values) and values == sorted(set(values))


def _write_workbook(layer: Layer, path: Path) -> None:
    """Text goes into cells of text, so nothing in it can run."""
    (rows, columns), (most_rows, most_columns) = layer.fields.shape, _MOST_IN_A_SHEET
    if rows > most_rows or columns > most_columns:
        raise PhytomassError(
            f"The table has {rows:,} rows and {columns:,} columns, and {path.name} can hold "
            f"{most_rows:,} and {most_columns:,}. Write a CSV, or choose fewer TRAITS."
        )
    with plain_output(path) as file:
        pyogrio.write_arrow(layer.plain_fields(), file, layer=layer.name, driver="XLSX")
        if pyogrio.read_info(file)["features"] < rows:
            raise PhytomassError(f"Cannot write {path.name}. Is the disk full?")
