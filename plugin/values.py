"""QGIS's parameter values as plain ones that the engine can be sent."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    QgsCoordinateReferenceSystem,
    QgsMapLayer,
    QgsPointCloudLayer,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorFileWriter,
)

from ..algorithms.framework.parameters import Kind, Parameter
from .definitions import folder_key

EXPORT_KEY = "_export_row"  # the engine leaves out a key whose name begins with an underscore
_LAYER_OUTPUTS = (Kind.NEW_LAYER, Kind.NEW_RASTER, Kind.NEW_CLOUD)


class Values:
    def __init__(
        self,
        algorithm: QgsProcessingAlgorithm,
        given: dict[str, Any],
        context: QgsProcessingContext,
    ) -> None:
        self._algorithm, self._given, self._context = algorithm, given, context
        self.layer_files: list[
            str
        ] = []  # behind the layers that were exported; no output may replace them

    def of(self, parameters: list[Parameter]) -> dict[str, Any]:
        values = {parameter.name: self._value(parameter) for parameter in parameters}
        cloud = self._layer(self._raw("INPUT")) if "crs" in values else None
        folders = {p.name: self._raw(key) for p in parameters if (key := folder_key(p))}
        values |= {name: folder for name, folder in folders.items() if folder}
        cloud = None if folders.get("input") else cloud
        if cloud and cloud.crs().isValid() and cloud.crs() != cloud.dataProvider().crs():
            values["crs"] = values["crs"] or _crs_text(cloud.crs())  # the user assigned it
        return values

    def _raw(self, key: str) -> Any:
        value = self._given.get(key)
        if isinstance(value, QgsProcessingOutputLayerDefinition):
            value = value.sink
        if isinstance(value, QgsProperty):
            value = value.value(self._context.expressionContext())[0]
        return None if value is None or value == NULL or value == "" else value

    def _value(self, parameter: Parameter) -> Any:
        key, kind, raw = parameter.key, parameter.kind, self._raw(parameter.key)
        arguments = self._given, key, self._context
        if raw is None:
            return None
        if parameter.is_output:
            is_folder = (
                kind is Kind.NEW_CLOUD and raw != "TEMPORARY_OUTPUT" and not Path(raw).suffix
            )
            if kind in _LAYER_OUTPUTS and not is_folder:
                return self._algorithm.parameterAsOutputLayer(*arguments)
            return (
                self._algorithm.parameterAsFileOutput(*arguments)
                if raw == "TEMPORARY_OUTPUT"
                else raw
            )
        if kind is Kind.CRS:
            crs = self._algorithm.parameterAsCrs(*arguments)
            return _crs_text(crs) if crs.isValid() else raw if isinstance(raw, str) else None
        if kind in (Kind.LAYER, Kind.TABLE):
            return self._features(key, raw)
        if kind is Kind.LAYERS:
            return [self._file(item) for item in (raw if isinstance(raw, list) else [raw])]
        if kind in (Kind.CLOUD, Kind.SCAN):
            layer = self._layer(raw)
            if isinstance(layer, QgsPointCloudLayer) and layer.subsetString():
                raise QgsProcessingException(
                    f"{layer.name()} has a filter, which the engine cannot see. Clear it, or "
                    "export the layer."
                )
            return self._file(raw)
        if parameter.choices:  # the batch dialog gives places in the list
            names = [
                parameter.choices[item] if isinstance(item, int) else item
                for item in (raw if isinstance(raw, list) else [raw])
            ]
            return names if kind is Kind.CHOICES else names[0]
        return self._file(raw) if kind in (Kind.FILE, Kind.MODEL) else raw

    def _layer(self, value: Any) -> Any:
        """The open layer that a value stands for, if it is not a path. Nothing is opened to find out."""
        if isinstance(value, QgsMapLayer):
            return value
        if not isinstance(value, str) or os.path.exists(value):  # noqa: PTH110 (a long URI raises in Path)
            return None
        return QgsProcessingUtils.mapLayerFromString(value, self._context, False)

    def _file(self, value: Any) -> str:
        layer = self._layer(value)
        if layer is None:
            return re.sub(
                r"^(pdal|copc|ept|vpc|gdal)://", "", str(value)
            )  # as QGIS's history has it
        parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
        path = parts.get("path") or layer.source()
        return f"{path}|layername={parts['layerName']}" if parts.get("layerName") else str(path)

    def _features(self, key: str, raw: Any) -> str:
        """The file itself where it holds just what the user sees; otherwise an export."""
        source = (
            raw.source.staticValue()
            if isinstance(raw, QgsProcessingFeatureSourceDefinition)
            else raw
        )
        layer = self._layer(source)
        if source is raw and layer is None and str(raw).count("|") == str(raw).count("|layername="):
            return str(raw)
        if (
            source is raw
            and layer
            and not (layer.subsetString() or layer.isModified() or layer.isSpatial())
        ):
            file = self._file(layer)
            if Path(file.partition("|")[0]).suffix.lower() in (".csv", ".xlsx"):
                return file  # QGIS would guess at its types, and drop leading zeros
        self.layer_files.append(self._file(source))
        # The engine repairs polygons, so QGIS must not skip or refuse them.
        check = self._context.invalidGeometryCheck()
        self._context.setInvalidGeometryCheck(type(check)(0))
        features = self._algorithm.parameterAsSource(self._given, key, self._context)
        self._context.setInvalidGeometryCheck(check)
        if features is None:
            raise QgsProcessingException(self._algorithm.invalidSourceError(self._given, key))
        path = QgsProcessingUtils.generateTempFilename(f"{key.lower()}.gpkg")
        options = QgsVectorFileWriter.SaveVectorOptions()
        options.driverName, options.layerOptions = "GPKG", [f"FID={EXPORT_KEY}"]
        writer = QgsVectorFileWriter.create(
            path,
            features.fields(),
            features.wkbType(),
            features.sourceCrs(),
            self._context.transformContext(),
            options,
        )
        if (
            not all(writer.addFeature(feature) for feature in features.getFeatures())
            or writer.hasError()
        ):
            raise QgsProcessingException(
                f"Cannot export {features.sourceName()}: {writer.errorMessage()}"
            )
        del writer  # closes the file
        return str(path)


def _crs_text(crs: QgsCoordinateReferenceSystem) -> str:
    return str(
        crs.authid()
        if crs.authid().startswith("EPSG:")
        else crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED)
    )
