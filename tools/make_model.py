"""Rewrite the Processing models that ship with the plugin: python tools/dev.py run tools/make_model.py"""

from qgis import core
from qgis.PyQt.QtCore import QPointF

from phytomass.plugin.provider import Plugin
from phytomass.plugin.shipped_model import TITLES, model_file

Source = core.QgsProcessingModelChildParameterSource
HELP = (
    "Draws the plots from the trial's corners and snaps them to the scan, joins the field book, "
    "trains a model on the plots that were cut, and predicts every plot's biomass."
)
RANKING_HELP = " It then ranks the genotypes by their biomass, with the field's trend taken out."
# Each step: the inputs that it takes from the user and from earlier steps, and what it gives back.
STEPS: dict[str, tuple[str, dict[str, str], dict[str, str]]] = {
    "plotgrid": ("INPUT CORNERS RANGES ROWS RANGE_ALLEY ROW_ALLEY TABLE", {}, {}),
    "trainbiomass": (
        "INPUT MEASURED UNIT",
        {"PLOTS": "plotgrid"},
        {"OUTPUT": "Model", "REPORT": "Report"},
    ),
    "biomass": ("INPUT", {"PLOTS": "plotgrid", "MODEL": "trainbiomass"}, {"OUTPUT": "Biomass"}),
    "analysetrial": (
        "GENOTYPE_FIELD FACTORS",
        {"INPUT": "biomass"},
        {"OUTPUT": "Ranking", "CORRECTED": "Corrected", "REPORT": "Analysis"},
    ),
}


def write_model(goal: str) -> None:
    model = core.QgsProcessingModelAlgorithm(f"trialto{goal}", "Getting started")
    ranks = goal == "ranking"
    model.setHelpContent({"ALG_DESC": HELP + RANKING_HELP * ranks})
    steps = {name: step for name, step in STEPS.items() if ranks or name != "analysetrial"}
    order: list[str] = []
    for place, (name, (keys, links, outputs)) in enumerate(steps.items()):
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
                if definition.type() == "field":
                    definition.setParentLayerParameterName("TABLE")
                    picker = definition.metadata()["widget_wrapper"] | {"sources": ["TABLE"]}
                    definition.setMetadata({"widget_wrapper": picker})
                model.addModelParameter(definition, component)
                order.append(key)
            step.addParameterSources(key, [Source.fromModelParameter(key)])
        for key, earlier in links.items():
            step.addParameterSources(key, [Source.fromChildOutput(earlier, "OUTPUT")])
        if name == "analysetrial":
            step.addParameterSources("TRAITS", [Source.fromStaticValue("agb,h_p95,cover")])
        made = {label: core.QgsProcessingModelOutput(label, label) for label in outputs.values()}
        for row, (key, label) in enumerate(outputs.items()):
            made[label].setChildId(name)
            made[label].setChildOutputName(key)
            made[label].setPosition(step.position() + QPointF(240, -60 * row - 20))
        step.setModelOutputs(made)
        model.addChildAlgorithm(step)
    model.setParameterOrder(order)
    outputs_first = ["analysetrial:OUTPUT", "analysetrial:REPORT", "analysetrial:CORRECTED"] * ranks
    model.setOutputOrder(
        [*outputs_first, "biomass:OUTPUT", "trainbiomass:REPORT", "trainbiomass:OUTPUT"]
    )
    model.updateDestinationParameters()
    model.toFile(str(model_file(goal)))


def main() -> None:
    application = core.QgsApplication([], False)
    application.initQgis()
    plugin = Plugin()
    plugin.initProcessing()
    for goal in TITLES:
        write_model(goal)


if __name__ == "__main__":
    main()
