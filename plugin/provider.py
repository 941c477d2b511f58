"""The plugin and its Processing provider."""

from __future__ import annotations

from typing import Any

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsApplication, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..algorithms.framework.parameters import SUFFIXES, Kind
from ..algorithms.registry import ALGORITHMS
from ..version import __version__
from .adapter import Adapter, icon_path
from .launcher import PYTHON_SETTING
from .shipped_model import TITLES, ShippedModel


def extensions(kind: Kind) -> list[str]:
    return [suffix[1:] for suffix in SUFFIXES[kind] if suffix]


class Provider(QgsProcessingProvider):
    def id(self) -> str:
        return "phytomass"

    def name(self) -> str:
        return "Phytomass"

    def versionInfo(self) -> str:
        return __version__

    def icon(self) -> QIcon:
        return QIcon(self.svgIconPath())

    def svgIconPath(self) -> str:
        return icon_path()

    def load(self) -> bool:
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        label = "Python of the engine (empty: the one that Set up built)"
        self._setting = Setting(self.name(), PYTHON_SETTING, label, "", valuetype=Setting.FILE)
        ProcessingConfig.addSetting(self._setting)
        self._setting.read()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(PYTHON_SETTING)

    def loadAlgorithms(self) -> None:
        for declaration in ALGORITHMS.values():
            self.addAlgorithm(Adapter(declaration))
        for name in TITLES:
            self.addAlgorithm(ShippedModel(name))

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def supportedOutputVectorLayerExtensions(self) -> list[str]:
        return extensions(Kind.NEW_LAYER)

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return extensions(Kind.NEW_RASTER)

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 asks this instead."""
        return [("GTiff", extension) for extension in extensions(Kind.NEW_RASTER)]

    def isSupportedOutputValue(self, value: Any, parameter: Any, context: Any) -> tuple[bool, str]:
        # QGIS takes all after the first dot for a cloud's extension. The engine checks it instead.
        if parameter.type() == "pointCloudDestination":
            return True, ""
        return super().isSupportedOutputValue(value, parameter, context)

    def supportedOutputPointCloudLayerExtensions(self) -> list[str]:
        return extensions(Kind.NEW_CLOUD)


class Plugin:
    provider: Provider | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = Provider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    initGui = initProcessing

    def unload(self) -> None:
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
