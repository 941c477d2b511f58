"""Rewrite the Processing model that ships with the plugin: python tools/dev.py run tools/make_model.py"""

from qgis import core
from qgis.PyQt.QtCore import QPointF

from phytomass.plugin.provider import Plugin
from phytomass.plugin.shipped_model import MODEL_FILE

Source = core.QgsProcessingModelChildParameterSource
HELP = (
    "Draws the plots from the trial's corners and snaps them to the scan, joins the field book, "
    "trains a model on the plots that were cut, and predicts every plot's biomass."
)
# Each step: the inputs that it takes from the user and from earlier steps, and what it gives back.
STEPS: dict[str, tuple[str, dict[str, str], dict[str, str]]] = {
    "plotgrid": ("INPUT CORNERS RANGES ROWS RANGE_ALLEY ROW_ALLEY TABLE", {}, {}),
    "trainbiomass": (
        "INPUT MEASURED UNIT",
        {"PLOTS": "plotgrid"},
        {"OUTPUT": "Model", "REPORT": "Report"},
    ),
    "biomass": ("INPUT", {"PLOTS": "plotgrid", "MODEL": "trainbiomass"}, {"OUTPUT": "Biomass"}),
}


def main() -> None:
    application = core.QgsApplication([], False)
    application.initQgis()
    plugin = Plugin()
    plugin.initProcessing()
    model = core.QgsProcessingModelAlgorithm("trialtobiomass", "Getting started")
    model.setHelpContent({"ALG_DESC": HELP})
    order: list[str] = []
    for place, (name, (keys, links, outputs)) in enumerate(STEPS.items()):
        step = core.QgsProcessingModelChildAlgorithm(f"phytomass:{name}")
        step.setChildId(name)
        step.setDescription(step.algorithm().displayName())
        step.setPosition(QPointF(360 + 340 * place, 280 + 120 * place))
        for key in keys.split():
            if key not in order:
                component = core.QgsProcessingModelParameter(key)
                component.setPosition(
                    QPointF(120 + 220 * (len(order) % 5), 50 + 70 * (len(order) // 5))
                )
                stored = step.algorithm().parameterDefinition(key).toVariantMap()
                definition = core.QgsProcessingParameters.parameterFromVariantMap(stored)
                if key in ("INPUT", "CORNERS", "TABLE"):
                    definition.setFlags(
                        definition.flags()
                        & ~core.QgsProcessingParameterDefinition.Flag.FlagOptional
                    )
                if key == "INPUT":
                    definition.setDescription("Point cloud")
                model.addModelParameter(definition, component)
                order.append(key)
            step.addParameterSources(key, [Source.fromModelParameter(key)])
        for key, earlier in links.items():
            step.addParameterSources(key, [Source.fromChildOutput(earlier, "OUTPUT")])
        made = {label: core.QgsProcessingModelOutput(label, label) for label in outputs.values()}
        for row, (key, label) in enumerate(outputs.items()):
            made[label].setChildId(name)
            made[label].setChildOutputName(key)
            made[label].setPosition(step.position() + QPointF(240, -60 * row - 20))
        step.setModelOutputs(made)
        model.addChildAlgorithm(step)
    model.setParameterOrder(order)
    model.setOutputOrder(["biomass:OUTPUT", "trainbiomass:REPORT", "trainbiomass:OUTPUT"])
    model.updateDestinationParameters()
    model.toFile(str(MODEL_FILE))


if __name__ == "__main__":
    main()
