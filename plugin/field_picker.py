"""A dialog's list of fields, from all of its layers together.

QGIS's own list follows one layer, but ours may be in the plots or the field book, or be the traits of
a long table or the dimensions of a cloud.
"""

from __future__ import annotations

from typing import Any

from qgis import core, gui
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from ..algorithms.framework.parameters import split_list
from .definitions import WIDGET_TYPE

_MOST_TRAITS = 500
_pickers: list[_Picker] = []  # QGIS keeps only the C++ half alive


def fields_of(layer: Any) -> list[str]:
    if isinstance(layer, core.QgsPointCloudLayer):
        return [attribute.name() for attribute in layer.attributes().attributes()]
    if not isinstance(layer, core.QgsVectorLayer):
        return []
    names = list(layer.fields().names())
    if {"trait", "value"} <= set(names):
        names += sorted(map(str, layer.uniqueValues(names.index("trait"), _MOST_TRAITS)))
    return names


class _Picker(gui.QgsAbstractProcessingParameterWidgetWrapper):
    def createWidget(self) -> QWidget:
        definition = self.parameterDefinition()
        self._is_multiple = definition.type() == "field" and definition.allowMultiple()
        self._box = gui.QgsCheckableComboBox() if self._is_multiple else QComboBox()
        self._box.setToolTip(definition.toolTip())
        if self._is_multiple:
            self._box.checkedItemsChanged.connect(self._changed)
        else:
            self._box.setEditable(
                True
            )  # for a file that QGIS cannot open, such as a sheet with titles
            self._box.currentTextChanged.connect(self._changed)
        self._sources: list[Any] = []
        self._offered: list[str] = []
        return self._box

    def _changed(self, *details: object) -> None:
        self.widgetValueHasChanged.emit(self)

    def postInitialize(self, wrappers: list[Any]) -> None:
        super().postInitialize(wrappers)
        keys = self.parameterDefinition().metadata()["widget_wrapper"]["sources"]
        self._sources = [each for each in wrappers if each.parameterDefinition().name() in keys]
        for source in self._sources:
            source.widgetValueHasChanged.connect(self._offer)
        self._offer()

    def _offer(self, *details: object) -> None:
        context = core.QgsProcessingContext()
        context.setProject(core.QgsProject.instance())
        names: list[str] = []
        for source in self._sources:
            value = source.parameterValue()
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, core.QgsProcessingFeatureSourceDefinition):
                    each = each.source.staticValue()
                if isinstance(each, str) and each:
                    each = core.QgsProcessingUtils.mapLayerFromString(each, context)
                names += fields_of(each)
        self._offered = names
        self.setWidgetValue(self.widgetValue(), context)

    def setWidgetValue(self, value: Any, context: Any) -> None:
        value = None if value == core.NULL else value
        self._box.clear()
        if self._is_multiple:
            chosen = split_list(value) if value else []
            # The chosen come first, since the first trait is the one that is reported.
            self._box.addItems(list(dict.fromkeys([*chosen, *self._offered])))
            self._box.setCheckedItems(chosen)
        else:
            self._box.addItems(list(dict.fromkeys(["", *self._offered])))
            self._box.setCurrentText(str(value or ""))

    def widgetValue(self) -> Any:
        return (self._box.checkedItems() if self._is_multiple else self._box.currentText()) or None


class FieldPickers(gui.QgsProcessingParameterWidgetFactoryInterface):
    def parameterType(self) -> str:
        return WIDGET_TYPE

    def createWidgetWrapper(self, parameter: Any, kind: Any) -> _Picker:
        _pickers[:] = [
            *(each for each in _pickers if not sip.isdeleted(each)),
            _Picker(parameter, kind),
        ]
        return _pickers[-1]

    def compatibleParameterTypes(self) -> list[str]:
        return ["field", "string"]

    def compatibleOutputTypes(self) -> list[str]:
        return ["outputString"]

    def compatibleDataTypes(self, parameter: Any) -> list[int]:
        return []
