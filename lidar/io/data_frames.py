"""Layers to and from the DataFrames of pandas and GeoPandas."""

from typing import Any

import geopandas
import numpy as np
import pandas
import pyarrow as pa

from ...messages import PhytomassError, listed, text_of
from .vectors import Layer


def as_layer(name: str, frame: Any) -> Layer:
    """A named index is a field too, since it often holds the plots' ids."""
    if isinstance(frame, geopandas.GeoSeries):
        frame = geopandas.GeoDataFrame(geometry=frame)
    if not isinstance(frame, pandas.DataFrame):
        raise PhytomassError(f"{name} must be a path or a DataFrame, not {type(frame).__name__}.")
    if not len(frame):
        raise PhytomassError(f"{name} has no rows.")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()]
        raise PhytomassError(f"{name} has more than one column named {listed(twice)}.")
    geometry, crs = np.full(len(frame), None), None
    if isinstance(frame, geopandas.GeoDataFrame) and frame.active_geometry_name is not None:
        geometry, crs = frame.geometry.to_numpy().copy(), frame.crs
        frame = frame.drop(columns=frame.active_geometry_name)
    columns = {level: frame.index.get_level_values(level) for level in _index_fields(frame)}
    columns |= dict(frame.items())
    fields = pa.table({str(label): _as_arrow(values) for label, values in columns.items()})
    return Layer(name, fields, geometry, crs, frame)


def _index_fields(frame: pandas.DataFrame) -> list[Any]:
    return [name for name in frame.index.names if name is not None and name not in frame.columns]


def _as_arrow(values: Any) -> pa.Array:
    try:
        column = pa.array(values, from_pandas=True)
    except (pa.ArrowException, TypeError):  # mixed values, such as masses among remarks
        return pa.array([None if pandas.isna(each) is True else text_of(each) for each in values])
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    is_text = pa.types.is_large_string(column.type) or pa.types.is_null(column.type)
    return column.cast(pa.string()) if is_text else column


def as_data_frame(layer: Layer, *, geometry: bool) -> pandas.DataFrame:
    """If the layer came from a DataFrame, it has that one's index, and its columns as they were."""
    # Plain pandas would hold whole numbers with gaps as floats, which spoil long ids.
    gappy = layer.plain_fields().to_pandas(types_mapper={pa.int64(): pandas.Int64Dtype()}.get)
    whole = [name for name in gappy if gappy[name].dtype == "Int64" and not gappy[name].hasnans]
    frame = gappy.astype(dict.fromkeys(whole, "int64"))
    if (own := layer.frame) is not None:
        frame = frame.iloc[:, len(_index_fields(own)) :].set_axis(own.index)
        # A column that had one of our names has been renamed.
        pairs = zip(own.columns, frame.columns, strict=False)
        own = own.set_axis([old if str(old) == new else new for old, new in pairs], axis=1)
        frame = pandas.concat([own, frame.iloc[:, own.shape[1] :]], axis=1)
    if not geometry:
        return frame
    frame = frame.rename(columns={"geometry": "geometry_1"})
    return geopandas.GeoDataFrame(frame, geometry=layer.geometry, crs=layer.crs)
