"""How outputs are drawn when they load."""

from __future__ import annotations

import warnings
from typing import Any

from qgis import core
from qgis.PyQt.QtGui import QColor

from ..algorithms.framework.fields import FIELDS

_GREENS = ("#ffffcc", "#c2e699", "#78c679", "#31a354", "#006837")
POINT_CLASSES = (
    (0, "Leaf", "#3a9d4a"),
    (1, "Wood", "#8c4a1f"),
    (255, "Not vegetation", "#c8c8c8"),
)
_WITHOUT_MASS = {"agb": ("agb_rel", "wood_vol"), "agb_ha": ("vol_ha",)}
_MOST_COLOURED = 1000  # trees
_stylers: list[_Styler] = []


class _Styler(core.QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: str) -> None:
        super().__init__()
        self._style = style

    def postProcessLayer(self, layer: core.QgsMapLayer, context: Any, feedback: Any) -> None:
        apply_style(layer, self._style)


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
    legend.setSuffix(f" {_band_unit(layer)}")
    renderer.shader().rasterShaderFunction().setLegendSettings(legend)
    layer.setRenderer(renderer)


def _band_unit(layer: core.QgsRasterLayer) -> str:
    from osgeo import gdal

    with warnings.catch_warnings():  # GDAL asks for a choice of error style that is QGIS's to make
        warnings.simplefilter("ignore", FutureWarning)
        dataset = gdal.OpenEx(layer.source())
    return str(dataset.GetRasterBand(1).GetUnitType())


def _fill(colour: str, **more: str) -> core.QgsFillSymbol:
    return core.QgsFillSymbol.createSimple(
        {"color": colour, "outline_color": "#404040", "outline_width": "0.15", **more}
    )


def _stem(colour: str) -> core.QgsMarkerSymbol:
    symbol = core.QgsMarkerSymbol.createSimple({"color": colour, "outline_color": "#202020"})
    symbol.setDataDefinedSize(core.QgsProperty.fromExpression('1.5 + 6 * sqrt(coalesce("dbh", 0))'))
    return symbol


def _present(layer: core.QgsVectorLayer, name: str) -> list[Any]:
    if name not in layer.fields().names():
        return []
    return [
        value
        for feature in layer.getFeatures()
        if isinstance(value := feature[name], (int, float, str))
    ]


def _style_plots(layer: core.QgsVectorLayer, field: str) -> None:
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
        labels = core.QgsPalLayerSettings()
        labels.fieldName = "plot" if field == "outline" else field
        layer.setLabeling(core.QgsVectorLayerSimpleLabeling(labels))
        layer.setLabelsEnabled(True)
        return
    are_stems = layer.geometryType() == core.Qgis.GeometryType.Point
    if field in _WITHOUT_MASS and not (_present(layer, field) or (mass_unit and not are_stems)):
        field = next(name for name in _WITHOUT_MASS[field] if name in layer.fields().names())
    root, values = core.QgsRuleBasedRenderer.Rule(None), _present(layer, field)
    classes = core.QgsClassificationPrettyBreaks().classes(values, len(_GREENS)) if values else []
    ramp = core.QgsGradientColorRamp(
        QColor(_GREENS[0]),
        QColor(_GREENS[-1]),
        False,
        [core.QgsGradientStop(0.5, QColor(_GREENS[2]))],
    )
    for index, span in enumerate(classes):
        low, high = span.lowerBound(), span.upperBound()
        # The outer classes are open, so that no plot falls between them by rounding.
        tests = [f'"{field}" > {low!r}' if index else f'"{field}" IS NOT NULL']
        tests += [f'"{field}" <= {high!r}'] if index < len(classes) - 1 else []
        label = f"{float(f'{low:.3g}'):g} – {float(f'{high:.3g}'):g} {units[field]}".strip()
        symbol = (_stem if are_stems else _fill)(
            ramp.color(index / max(len(classes) - 1, 1)).name()
        )
        root.appendChild(
            core.QgsRuleBasedRenderer.Rule(symbol, filterExp=" AND ".join(tests), label=label)
        )
    refused = _stem("#b03030") if are_stems else _fill("#b03030", style="b_diagonal")
    root.appendChild(
        core.QgsRuleBasedRenderer.Rule(
            refused, filterExp=f'"{field}" IS NULL', label="No value: see status"
        )
    )
    layer.setRenderer(core.QgsRuleBasedRenderer(root))
