"""The Processing models that come with the plugin."""

from pathlib import Path

from qgis.core import QgsProcessingModelAlgorithm

TITLES = {
    "biomass": "From a trial's corners to its biomass",
    "ranking": "From a trial's corners to its ranking",
}


def model_file(goal: str) -> Path:
    return Path(__file__).with_name(f"trial_to_{goal}.model3")


class ShippedModel(QgsProcessingModelAlgorithm):
    def __init__(self, goal: str) -> None:
        super().__init__()
        self._goal = goal
        self.fromFile(str(model_file(goal)))

    def displayName(self) -> str:
        return TITLES[self._goal]

    def createInstance(self) -> "ShippedModel":
        return ShippedModel(self._goal)
