"""A dialog's list of fields, from all of its layers together.

QGIS's own list follows one layer, but ours may be in the plots or the field book, or be the traits of
a long table or the dimensions of a cloud.
"""

from __future__ import annotations

from typing import Any

from processing.gui.wrappers import WidgetWrapper
from qgis import core, gui
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from ..algorithms.framework.parameters import split_list

_MOST_TRAITS = 500


def fields_of(layer: Any) -> list[str]:
    if isinstance(layer, core.QgsPointCloudLayer):
        return [attribute.name() for attribute in layer.attributes().attributes()]
    if not isinstance(layer, core.QgsVectorLayer):
        return []
    names = list(layer.fields().names())
    if {"trait", "value"} <= set(names):
        names += sorted(map(str, layer.uniqueValues(names.index("trait"), _MOST_TRAITS)))
    return names


class FieldPicker(WidgetWrapper):
    """Processing makes one for each parameter whose metadata names this class."""

    def __new__(cls, parameter: Any, dialog: Any, *cell: int, sources: list[str]) -> Any:
        if not hasattr(dialog, "childId"):
            return super().__new__(cls)
        # In the model designer no layer is chosen yet, so QGIS's own widget serves.
        registry = gui.QgsGui.processingGuiRegistry()
        return registry.createModelerParameterWidget(
            dialog.model, dialog.childId, parameter, dialog.context
        )

    def createWidget(self, sources: list[str]) -> QWidget:
        self._keys = sources
        definition = self.parameterDefinition()
        self._is_multiple = definition.type() == "field" and definition.allowMultiple()
        box = gui.QgsCheckableComboBox() if self._is_multiple else QComboBox()
        box.setToolTip(definition.toolTip())
        if self._is_multiple:
            box.checkedItemsChanged.connect(self._changed)
        else:
            box.setEditable(True)  # for a file that QGIS cannot open, such as a sheet with titles
            box.currentTextChanged.connect(self._changed)
        self._sources: list[Any] = []
        self._offered: list[str] = []
        return box

    def _changed(self, *details: object) -> None:
        self.widgetValueHasChanged.emit(self)

    def postInitialize(self, wrappers: list[Any]) -> None:
        self._sources = [
            each for each in wrappers if each.parameterDefinition().name() in self._keys
        ]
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
        self.setValue(self.value())

    def setValue(self, value: Any) -> None:
        value = None if value == core.NULL else value
        self.widget.clear()
        if self._is_multiple:
            chosen = split_list(value) if value else []
            # The chosen come first, since the first trait is the one that is reported.
            self.widget.addItems(list(dict.fromkeys([*chosen, *self._offered])))
            self.widget.setCheckedItems(chosen)
        else:
            self.widget.addItems(list(dict.fromkeys(["", *self._offered])))
            self.widget.setCurrentText(str(value or ""))

    def value(self) -> Any:
        return (
            self.widget.checkedItems() if self._is_multiple else self.widget.currentText()
        ) or None
