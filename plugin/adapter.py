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

from ..algorithms.base import Algorithm
from ..algorithms.options import BIOMASS, PLOTS
from ..algorithms.setup import Setup
from .definitions import definitions
from .launcher import NOT_SET_UP, engine_python, launch, own_python
from .values import Values


def icon_path(group: str = "") -> str:
    return str(
        Path(__file__).with_name(
            {BIOMASS: "wheat.svg", PLOTS: "plots.svg"}.get(group, "phytomass.svg")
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
        for parameter in self.declaration.parameters():
            for definition in definitions(parameter):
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
        values = Values(self, parameters, context, feedback)
        self._values, self._protected = values.of(self.declaration.parameters()), values.layer_files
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
        request = {"algorithm": self.name(), "values": self._values, "protected": self._protected}
        self._results = launch(python, request, feedback)
        return {name.upper(): value for name, value in self._results.items()}

    def postProcessAlgorithm(
        self, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        from .styles import styler

        to_load = context.layersToLoadOnCompletion()
        for parameter in self.declaration.parameters():
            path = self._values[parameter.name]
            if parameter.is_output and path in to_load:
                if not Path(
                    self._results.get(parameter.name, "")
                ).is_file():  # it became a folder of clouds
                    del to_load[path]
                elif parameter.style:
                    to_load[path].setPostProcessor(styler(parameter.style))
        context.setLayersToLoadOnCompletion(to_load)
        return {}
