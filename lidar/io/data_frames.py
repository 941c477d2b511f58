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
    index, geometry, crs = frame.index, np.full(len(frame), None), None
    if isinstance(frame, geopandas.GeoDataFrame) and frame.active_geometry_name is not None:
        geometry, crs = frame.geometry.to_numpy().copy(), frame.crs
        frame = frame.drop(columns=frame.active_geometry_name)
    columns = {level: index.get_level_values(level) for level in index.names if level is not None}
    columns |= dict(frame.items())
    fields = pa.table({str(label): _as_arrow(values) for label, values in columns.items()})
    return Layer(name, fields, geometry, crs, index)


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
    """It has the index of the DataFrame that the layer came from, so that the two line up."""
    frame = layer.fields.to_pandas()
    if layer.index is not None:
        in_index = [level for level in layer.index.names if level in frame.columns]
        frame = frame.drop(columns=in_index).set_axis(layer.index)
    if not geometry:
        return frame
    frame = frame.rename(columns={"geometry": "geometry_1"})
    return geopandas.GeoDataFrame(frame, geometry=layer.geometry, crs=layer.crs)
