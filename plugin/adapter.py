"""The one QGIS algorithm class: it shows any declaration, and runs it in the engine."""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
)
from qgis.PyQt.QtGui import QIcon

from ..algorithms.framework.base import Algorithm
from ..algorithms.framework.options import BIOMASS, PLOTS, TRIALS
from ..algorithms.framework.parameters import Kind, Parameter
from ..algorithms.setup import Setup
from .definitions import definitions
from .indexing import indexed
from .launcher import NOT_SET_UP, engine_python, launch, own_python
from .values import Values


def icon_path(group: str = "") -> str:
    return str(
        Path(__file__).with_name(
            {BIOMASS: "wheat.svg", PLOTS: "plots.svg", TRIALS: "wheat.svg"}.get(
                group, "phytomass.svg"
            )
        )
    )


class Adapter(QgsProcessingAlgorithm):
    def __init__(self, declaration: type[Algorithm]) -> None:
        super().__init__()
        self.declaration = declaration

    def createInstance(self) -> Adapter:
        return Adapter(self.declaration)

    def name(self) -> str:
        return self.declaration.id()

    def displayName(self) -> str:
        return self.declaration.title

    def group(self) -> str:
        return self.declaration.group

    def groupId(self) -> str:
        return self.group().lower().replace(" ", "")

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return icon_path(self.group())

    def shortDescription(self) -> str:
        return self.declaration.help().partition("\n")[0]

    def shortHelpString(self) -> str:
        lines = [] if self._python() else [f"<b>{NOT_SET_UP}</b>"]
        lines += [
            escape(paragraph, quote=False) for paragraph in self.declaration.help().split("\n\n")
        ]
        lines += [
            f"<b>{p.label}.</b> {escape(p.help, quote=False)}"
            for p in self.declaration.parameters()
            if not p.advanced
        ]
        text = "\n".join(lines).split("`")
        return "".join(
            f"<code>{part}</code>" if index % 2 else part for index, part in enumerate(text)
        )

    def initAlgorithm(self, configuration: Any = None) -> None:
        declared = self.declaration.parameters()
        for parameter in declared:
            for definition in definitions(parameter, declared):
                self.addParameter(definition)
        for name, label in self.declaration.figures.items():
            self.addOutput(QgsProcessingOutputNumber(name.upper(), label))

    def _python(self) -> Path | None:
        return own_python() if self.declaration is Setup else engine_python()

    def prepareAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> bool:
        # Layers may be touched only here, on the thread that owns them.
        values = Values(self, parameters, context)
        self._values = values.of([p for p in self.declaration.parameters() if not p.is_output])
        self._protected = values.layer_files
        return True

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> dict[str, Any]:
        python = self._python()
        if python is None:
            raise QgsProcessingException(NOT_SET_UP)
        # Here, because only this context's list of layers to load is kept.
        outputs = [p for p in self.declaration.parameters() if p.is_output]
        self._values |= Values(self, parameters, context).of(outputs)
        request = {"algorithm": self.name(), "values": self._values, "protected": self._protected}
        results = launch(python, request, feedback)
        self._arrange_loading(outputs, results, context, feedback)
        return {name.upper(): value for name, value in results.items()}

    def _arrange_loading(
        self,
        outputs: list[Parameter],
        results: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> None:
        from .styles import styler

        to_load = context.layersToLoadOnCompletion()
        for parameter in outputs:
            path = self._values[parameter.name]
            details = to_load.pop(path, None)
            if parameter.style == "table" and context.project():  # QGIS offers no box to tick
                details = context.LayerDetails(parameter.label, context.project(), parameter.key)
            if details is None or not Path(results.get(parameter.name, "")).is_file():
                continue  # not wanted, or it became a folder of clouds
            if Path(path).suffix.lower() in parameter.more_suffixes:
                continue  # for another program
            if parameter.style:
                details.setPostProcessor(styler(parameter.style))
            to_load[
                str(indexed(Path(path), feedback)) if parameter.kind is Kind.NEW_CLOUD else path
            ] = details
        context.setLayersToLoadOnCompletion(to_load)
