"""A declared parameter as a QGIS one."""

from __future__ import annotations

import math
from typing import Any

from qgis import core

from ..algorithms.framework.parameters import CLOUDS, SUFFIXES, TABLES, Kind, Parameter

_PICKER = f"{__package__}.field_picker.FieldPicker"


def folder_key(parameter: Parameter) -> str | None:
    """QGIS's widgets for a cloud or a file cannot browse to a folder, so that has a key of its own."""
    is_cloud = parameter.kind in CLOUDS and parameter.key == "INPUT"
    return f"{parameter.key}_FOLDER" if is_cloud or parameter.or_folder else None


def _lenient(base: Any) -> Any:
    """The stock parameter, less its check. The engine reads more than QGIS, and says what is wrong."""

    class Lenient(base):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords)
            self._made_with = arguments, keywords

        def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
            return True

        def clone(self) -> Any:
            twin = Lenient(*self._made_with[0], **self._made_with[1])
            twin.setFlags(self.flags())
            twin.setHelp(self.help())
            twin.setMetadata(self.metadata())
            return twin

    return Lenient


_Cloud = _lenient(core.QgsProcessingParameterPointCloudLayer)
_Scan = _lenient(core.QgsProcessingParameterMapLayer)
_Features = _lenient(core.QgsProcessingParameterFeatureSource)
_Layers = _lenient(core.QgsProcessingParameterMultipleLayers)
_Enum = _lenient(core.QgsProcessingParameterEnum)
_File = _lenient(core.QgsProcessingParameterFile)
_Field = _lenient(core.QgsProcessingParameterField)
_Crs = _lenient(core.QgsProcessingParameterCrs)
_ANY_TABLE = core.QgsProcessing.SourceType.TypeVector
_WITH_GEOMETRY = core.QgsProcessing.SourceType.TypeVectorAnyGeometry
_SCANS = [core.QgsProcessing.SourceType.TypePointCloud, core.QgsProcessing.SourceType.TypeRaster]
_NUMBERS = core.QgsProcessingParameterNumber.Type
_DESTINATIONS = {
    Kind.NEW_LAYER: core.QgsProcessingParameterVectorDestination,
    Kind.NEW_RASTER: core.QgsProcessingParameterRasterDestination,
    Kind.NEW_CLOUD: core.QgsProcessingParameterPointCloudDestination,
    Kind.NEW_FOLDER: core.QgsProcessingParameterFolderDestination,
}


def definitions(parameter: Parameter, all_declared: list[Parameter]) -> list[Any]:
    if parameter.kind in (Kind.FIELD, Kind.FIELDS, Kind.DIMENSION):
        definition = _field(parameter, all_declared)
    else:
        definition = _output(parameter) if parameter.is_output else _input(parameter)
    definition.setHelp(parameter.help)
    if parameter.advanced:
        definition.setFlags(
            definition.flags() | core.QgsProcessingParameterDefinition.Flag.FlagAdvanced
        )
    if not (key := folder_key(parameter)):
        return [definition]
    behaviour = core.QgsProcessingParameterFile.Behavior.Folder
    folder = core.QgsProcessingParameterFile(key, "Or a folder of them", behaviour, optional=True)
    folder.setHelp(
        f"If chosen, it takes the place of the one above. {parameter.key} itself takes a folder's "
        "path too."
    )
    return [definition, folder]


def _field(parameter: Parameter, all_declared: list[Parameter]) -> Any:
    key, label, optional = parameter.key, parameter.label, not parameter.required
    if parameter.kind is Kind.DIMENSION:
        sources = ["INPUT"]
        definition = core.QgsProcessingParameterString(key, label, optional=optional)
    else:
        sources = [
            each.key for each in all_declared if each.kind in TABLES and each.key != "CORNERS"
        ]
        definition = _Field(
            key,
            label,
            None,
            sources[0],
            allowMultiple=parameter.kind is Kind.FIELDS,
            optional=optional,
        )
    definition.setMetadata({"widget_wrapper": {"class": _PICKER, "sources": sources}})
    return definition


def _input(parameter: Parameter) -> Any:
    kind, key, default = parameter.kind, parameter.key, parameter.default
    label = parameter.label + (f" ({parameter.unit})" if parameter.unit else "")
    usual = {"defaultValue": default, "optional": not parameter.required and default is None}
    if kind in (Kind.NUMBER, Kind.INTEGER):
        bounds = {
            name: end
            for name, end in zip(("minValue", "maxValue"), parameter.bounds)
            if math.isfinite(end)
        }
        number = _NUMBERS.Integer if kind is Kind.INTEGER else _NUMBERS.Double
        return core.QgsProcessingParameterNumber(key, label, number, **usual, **bounds)
    if kind is Kind.CHOICES:
        return _Enum(
            key, label, list(parameter.choices), True, list(default), usesStaticStrings=True
        )
    if kind is Kind.CHOICE:
        return _Enum(key, label, list(parameter.choices), usesStaticStrings=True, **usual)
    if kind in (Kind.LAYER, Kind.TABLE):
        return _Features(
            key, label, [_WITH_GEOMETRY if kind is Kind.LAYER else _ANY_TABLE], **usual
        )
    if kind is Kind.SCAN:
        return _Scan(key, label, types=_SCANS, **usual)
    if kind is Kind.LAYERS:
        return _Layers(key, label, _ANY_TABLE, **usual)
    plain = {
        Kind.CLOUD: _Cloud,
        Kind.CRS: _Crs,
        Kind.FLAG: core.QgsProcessingParameterBoolean,
        Kind.FILE: _File,
        Kind.MODEL: _File,
    }
    return plain.get(kind, core.QgsProcessingParameterString)(key, label, **usual)


def _output(parameter: Parameter) -> Any:
    usual = {
        "optional": not parameter.required,
        "createByDefault": parameter.required
        or (parameter.kind is Kind.NEW_REPORT and not parameter.lies_beside),
    }
    if parameter.kind in _DESTINATIONS:
        return _DESTINATIONS[parameter.kind](parameter.key, parameter.label, **usual)
    suffixes = SUFFIXES.get(parameter.kind, (".safetensors",))
    filters = ";;".join(f"{suffix[1:].upper()} files (*{suffix})" for suffix in suffixes)
    return core.QgsProcessingParameterFileDestination(
        parameter.key, parameter.label, filters, **usual
    )
