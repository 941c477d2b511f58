"""How outputs are drawn when they load."""

from __future__ import annotations

import warnings
from typing import Any

from qgis import core
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtGui import QColor

from ..algorithms.framework.fields import FIELDS
from .legends import class_rules, round_breaks

_GREENS = ("#ffffcc", "#c2e699", "#78c679", "#31a354", "#006837")
POINT_CLASSES = (
    (0, "Leaf", "#3a9d4a"),
    (1, "Wood", "#8c4a1f"),
    (255, "Not vegetation", "#c8c8c8"),
)
_WITHOUT_MASS = {"agb": ("agb_rel", "wood_vol"), "agb_ha": ("vol_ha",)}
_MOST_COLOURED = 1000  # trees
_MOST_SHEETS = 24
_stylers: list[_Styler] = []


class _Styler(core.QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: str) -> None:
        super().__init__()
        self._style = style

    def postProcessLayer(self, layer: core.QgsMapLayer, context: Any, feedback: Any) -> None:
        apply_style(layer, self._style)
        if isinstance(layer, core.QgsRasterLayer):
            key, project = layer.id(), context.project()
            # The layer joins the tree of layers only after this.
            QTimer.singleShot(0, lambda: name_band(project.layerTreeRoot().findLayer(key)))


def styler(style: str) -> _Styler:
    _stylers.append(_Styler(style))  # QGIS keeps only the C++ half alive
    return _stylers[-1]


def apply_style(layer: core.QgsMapLayer, style: str) -> None:
    if isinstance(layer, core.QgsPointCloudLayer):
        _style_points(layer, style)
    elif isinstance(layer, core.QgsRasterLayer):
        _style_raster(layer)
    else:
        _style_plots(layer, style)
    layer.triggerRepaint()


def tree_colour(number: int) -> str:
    """Hues a golden angle apart, so that trees with near numbers differ."""
    return str(QColor.fromHsvF(number * 0.618 % 1, 0.75, 0.65 + 0.15 * (number % 3)).name())


def _style_points(layer: core.QgsPointCloudLayer, field: str) -> None:
    classes: Any = POINT_CLASSES
    if field == "tree":
        stated = layer.statistics().maximum("tree")  # NaN until QGIS has gone through the points
        most = int(stated) if stated < _MOST_COLOURED else _MOST_COLOURED
        classes = (
            (0, "No tree", "#c8c8c8"),
            *((n, str(n), tree_colour(n)) for n in range(1, most + 1)),
        )
    categories = [
        core.QgsPointCloudCategory(value, QColor(rgb), label) for value, label, rgb in classes
    ]
    renderer = core.QgsPointCloudClassifiedRenderer(field, categories)
    renderer.setPointSize(0.5)
    renderer.setDrawOrder2d(core.Qgis.PointCloudDrawOrder.BottomToTop)
    layer.setRenderer(renderer)


def _style_raster(layer: core.QgsRasterLayer) -> None:
    provider = layer.dataProvider()
    low, high = provider.cumulativeCut(1, 0.01, 0.99, sampleSize=250_000)
    ramp = core.QgsGradientColorRamp(QColor(_GREENS[0]), QColor(_GREENS[-1]))
    ramp.setStops([core.QgsGradientStop(index / 4, QColor(_GREENS[index])) for index in (1, 2, 3)])
    renderer = core.QgsSingleBandPseudoColorRenderer(provider, 1)
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    renderer.createShader(ramp, classes=5)
    legend, figures = core.QgsColorRampLegendNodeSettings(), core.QgsBasicNumericFormat()
    figures.setNumberDecimalPlaces(2 if high < 50 else 0)
    legend.setNumericFormat(figures)
    legend.setSuffix(f" {_band(layer)[1]}")
    renderer.shader().rasterShaderFunction().setLegendSettings(legend)
    layer.setRenderer(renderer)


def name_band(node: core.QgsLayerTreeLayer | None) -> None:
    """In place of the legend's "Band 1 (Gray)"."""
    if node is not None:
        name = _band(node.layer())[0]
        label = FIELDS[name][0] if name.startswith("agb") else name.replace("_", " ").capitalize()
        core.QgsMapLayerLegendUtils.setLegendNodeUserLabel(node, 0, label)
        node.layer().legendChanged.emit()


def _band(layer: core.QgsRasterLayer) -> tuple[str, str]:
    """The first one's name and unit."""
    from osgeo import gdal

    with warnings.catch_warnings():  # GDAL asks for a choice of error style that is QGIS's to make
        warnings.simplefilter("ignore", FutureWarning)
        dataset = gdal.OpenEx(layer.source())
    band = dataset.GetRasterBand(1)
    return str(band.GetDescription()), str(band.GetUnitType())


def _fill(colour: str, **more: str) -> core.QgsFillSymbol:
    return core.QgsFillSymbol.createSimple(
        {"color": colour, "outline_color": "#404040", "outline_width": "0.15", **more}
    )


def _stem(colour: str) -> core.QgsMarkerSymbol:
    symbol = core.QgsMarkerSymbol.createSimple({"color": colour, "outline_color": "#202020"})
    symbol.setDataDefinedSize(core.QgsProperty.fromExpression('1.5 + 6 * sqrt(coalesce("dbh", 0))'))
    return symbol


def _present(layer: core.QgsVectorLayer, name: str, test: str = "TRUE") -> list[Any]:
    if name not in layer.fields().names():
        return []
    request = core.QgsFeatureRequest().setFilterExpression(test)
    request.setFlags(core.QgsFeatureRequest.Flag.NoGeometry)
    features = layer.getFeatures(request.setSubsetOfAttributes([name], layer.fields()))
    return [value for feature in features if isinstance(value := feature[name], (int, float, str))]


def _label(layer: core.QgsVectorLayer, field: str) -> None:
    """With a halo, along a narrow plot, and left out where it would not fit."""
    labels, text, halo = (
        core.QgsPalLayerSettings(),
        core.QgsTextFormat(),
        core.QgsTextBufferSettings(),
    )
    halo.setEnabled(True)
    halo.setSize(0.7)
    text.setBuffer(halo)
    text.setSize(9)
    labels.fieldName, labels.placement = field, core.Qgis.LabelPlacement.Free
    labels.fitInPolygonOnly = field == "plot"
    labels.setFormat(text)
    layer.setLabeling(core.QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def _sheets(layer: core.QgsVectorLayer, is_corrected: bool) -> dict[str, str]:
    """A layer may hold each plot on several dates, and for several traits. The label and the filter
    of each such sheet, with the one to show first.
    """
    names = layer.fields().names()
    # Our own `date` comes just before `status`. One of the user's divides nothing.
    is_dated = "date" in names and (
        is_corrected or names[names.index("date") + 1 :][:1] == ["status"]
    )
    keys = ["trait"] * is_corrected + ["date"] * is_dated
    request = core.QgsFeatureRequest().setFlags(core.QgsFeatureRequest.Flag.NoGeometry)
    features = (
        layer.getFeatures(request.setSubsetOfAttributes(keys, layer.fields())) if keys else []
    )
    found = list(dict.fromkeys(tuple(feature[key] or None for key in keys) for feature in features))
    equal = core.QgsExpression.createFieldEqualityExpression
    return {
        ", ".join(str(value) for value in values if value): " AND ".join(map(equal, keys, values))
        for values in (found if is_corrected else found[::-1])[:_MOST_SHEETS]
    }


def _style_plots(layer: core.QgsVectorLayer, field: str) -> None:
    if field == "table":
        return
    mass_unit = next(iter(_present(layer, "agb_unit")), "")
    units = {name: mass_unit if unit == "UNIT" else unit for name, (_, unit, _) in FIELDS.items()}
    for index, name in enumerate(layer.fields().names()):
        if name in FIELDS:
            layer.setFieldAlias(
                index, FIELDS[name][0] + (f" ({units[name]})" if units[name] else "")
            )
    if not layer.isSpatial():
        return
    if field == "crown":  # they overlap, so each shows through the others
        layer.setRenderer(
            core.QgsSingleSymbolRenderer(_fill("58,157,74,50", outline_color="#3a9d4a"))
        )
        return
    if field in ("outline", "cut_rank"):
        layer.setRenderer(
            core.QgsSingleSymbolRenderer(
                _fill("0,0,0,0", outline_color="#d62728", outline_width="0.4")
            )
        )
        _label(layer, "plot" if field == "outline" else field)
        return
    are_stems = layer.geometryType() == core.Qgis.GeometryType.Point
    if field in _WITHOUT_MASS and not (_present(layer, field) or (mass_unit and not are_stems)):
        field = next(name for name in _WITHOUT_MASS[field] if name in layer.fields().names())
    root, sheets = core.QgsRuleBasedRenderer.Rule(None), _sheets(layer, field == "corrected")
    for place, (label, test) in enumerate(sheets.items()):
        sheet = core.QgsRuleBasedRenderer.Rule(None, filterExp=test, label=label)
        sheet.setActive(not place)
        trait = label.partition(",")[0] if field == "corrected" else field
        _add_classes(sheet, field, _present(layer, field, test), units.get(trait, ""), are_stems)
        root.appendChild(sheet)
    if not sheets:
        _add_classes(root, field, _present(layer, field), units[field], are_stems)
    layer.setRenderer(core.QgsRuleBasedRenderer(root))


def _add_classes(parent: Any, field: str, values: list[float], unit: str, are_stems: bool) -> None:
    classes = class_rules(field, round_breaks(values), unit) if values else []
    middle = core.QgsGradientStop(0.5, QColor(_GREENS[2]))
    ramp = core.QgsGradientColorRamp(QColor(_GREENS[0]), QColor(_GREENS[-1]), False, [middle])
    draw = _stem if are_stems else _fill
    rules = [
        (draw(ramp.color(index / max(len(classes) - 1, 1)).name()), *rule)
        for index, rule in enumerate(classes)
    ]
    if field == "corrected":
        ring = _fill("0,0,0,0", outline_color="#d62728", outline_width="0.8")
        rules.append((ring, '"outlier" = 1', "Outlier"))
    refused = _stem("#b03030") if are_stems else _fill("#b03030", style="b_diagonal")
    for symbol, test, label in (*rules, (refused, f'"{field}" IS NULL', "No value: see status")):
        parent.appendChild(core.QgsRuleBasedRenderer.Rule(symbol, filterExp=test, label=label))
