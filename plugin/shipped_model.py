"""The Processing model that comes with the plugin."""

from pathlib import Path

from qgis.core import QgsProcessingModelAlgorithm

MODEL_FILE = Path(__file__).with_name("trial_to_biomass.model3")


class ShippedModel(QgsProcessingModelAlgorithm):
    def __init__(self) -> None:
        super().__init__()
        self.fromFile(str(MODEL_FILE))

    def displayName(self) -> str:
        return "From a trial's corners to its biomass"
