"""Run inside the QGIS desktop by test_qgis.py. It works the dialogs, and notes what it sees."""

import json
import os
import sys
import time
import traceback
from pathlib import Path

import processing
import psutil
from qgis import core
from qgis.PyQt.QtCore import QEventLoop, QTimer
from qgis.PyQt.QtWidgets import QComboBox, QProgressBar, QTextEdit
from qgis.utils import iface

FOLDER = Path(os.environ["DESKTOP_FOLDER"])
seen = {}


def wait(until=lambda: False, seconds=120):
    deadline = time.monotonic() + seconds
    while not until() and time.monotonic() < deadline:
        loop = QEventLoop()
        QTimer.singleShot(30, loop.quit)
        loop.exec()


def shoot(widget, name):
    wait(seconds=1.5)
    widget.grab().save(str(FOLDER / f"{name}.png"))


def open_dialog(algorithm, **values):
    dialog = processing.createAlgorithmDialog(f"phytomass:{algorithm}", values)
    dialog.resize(1000, 720)
    dialog.show()
    return dialog


def run_dialog(dialog):
    """The layers that it loads, by provider."""
    project, finished = core.QgsProject.instance(), []
    before = set(project.mapLayers())
    dialog.algorithmFinished.connect(lambda *outcome: finished.append(outcome))
    dialog.runButton().click()
    wait(lambda: finished)
    wait(dialog.runButton().isEnabled, 10)
    seen["log"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    dialog.close()
    return {
        layer.providerType(): layer
        for key, layer in project.mapLayers().items()
        if key not in before
    }


def engines():
    return [
        child
        for child in psutil.Process().children()
        if child.status() != "zombie" and "--child" in child.cmdline()
    ]


def breeder():
    plots = iface.addVectorLayer(str(FOLDER / "plots.gpkg"), "plots", "ogr")
    trial = {"INPUT": "trial.laz", "PLOTS": plots}
    dialog = open_dialog("biomass", **trial, MODEL="model.safetensors", RASTER="TEMPORARY_OUTPUT")
    shoot(dialog, "dialog")
    seen["progress"] = []
    dialog.findChild(QProgressBar, "progressBar").valueChanged.connect(seen["progress"].append)
    loaded = run_dialog(dialog)
    result = loaded["ogr"]
    node = core.QgsProject.instance().layerTreeRoot().findLayer(loaded["gdal"])
    shoot(iface.mainWindow(), "mass_map")
    band = iface.layerTreeView().layerTreeModel().layerLegendNodes(node)[0]
    seen["raster"] = [loaded["gdal"].renderer().type(), band.data(0)]
    seen["plots"] = {
        "count": result.featureCount(),
        "alias": result.fields().field("agb").alias(),
        "legend": [item.label() for item in result.renderer().legendSymbolItems()],
    }
    core.QgsProject.instance().removeMapLayer(loaded["gdal"])
    iface.mapCanvas().setExtent(result.extent().buffered(1))
    iface.messageBar().clearWidgets()
    iface.mapCanvas().refreshAllLayers()
    shoot(iface.mainWindow(), "biomass")
    plots.selectByIds([3, 5])
    trial["PLOTS"] = core.QgsProcessingFeatureSourceDefinition(plots.id(), True)
    seen["selected"] = sorted(
        feature["plot"]
        for feature in run_dialog(open_dialog("plottraits", **trial))["ogr"].getFeatures()
    )
    core.QgsProject.instance().removeAllMapLayers()


def show(layer, name):
    iface.mapCanvas().setExtent(layer.extent().buffered(1))
    iface.messageBar().clearWidgets()
    iface.mapCanvas().refreshAllLayers()
    shoot(iface.mainWindow(), name)


def offered(dialog, key):
    box = dialog.mainWidget().wrappers[key].widget
    return box, [box.itemText(row) for row in range(box.count())]


def season():
    """The walk-through, from the corners to a ranking."""
    project = core.QgsProject.instance()
    corners = iface.addVectorLayer(str(FOLDER / "corners.gpkg"), "corners", "ogr")
    book = iface.addVectorLayer(str(FOLDER / "cuts.csv"), "cuts", "ogr")
    grid = {"CORNERS": corners, "RANGES": 3, "ROWS": 8, "RANGE_ALLEY": 0.8, "ROW_ALLEY": 0.5}
    plots = run_dialog(open_dialog("plotgrid", **grid, STEP=100))["ogr"]
    numbers = [feature["plot"] for feature in plots.getFeatures()]
    seen["numbers"] = [min(numbers), max(numbers)]
    show(plots, "grid")
    project.removeMapLayer(plots)
    plots = run_dialog(open_dialog("plotgrid", **grid, TABLE=book))["ogr"]

    dialog = open_dialog("trainbiomass", INPUT="trial.laz", PLOTS=plots)
    box, fields = offered(dialog, "MEASURED")
    box.setCurrentIndex(fields.index("cut_agb"))
    shoot(dialog, "training_dialog")
    values = dialog.mainWidget().createProcessingParameters()
    chosen = {"chosen": values["MEASURED"], "report": values.get("REPORT")}
    seen["measured"] = {"offered": "sowing" in offered(dialog, "FACTORS")[1], **chosen}
    dialog.close()

    traits = run_dialog(open_dialog("plottraits", INPUT_FOLDER="flights", PLOTS=plots))["ogr"]
    seen["dates"] = {
        rule.label(): rule.active() for rule in traits.renderer().rootRule().children()
    }
    show(traits, "flights")
    long = run_dialog(open_dialog("season", INPUT=[traits.id()]))["ogr"]
    dialog = open_dialog(
        "analysetrial",
        INPUT=long,
        TABLE=plots,
        FACTORS=["sowing"],
        CORRECTED=str(FOLDER / "corrected.gpkg"),
    )
    box, seen["traits"] = offered(dialog, "TRAITS")
    box.setCheckedItems(["h_p95"])
    shoot(dialog, "analysis_dialog")
    dialog.close()
    values = dialog.mainWidget().createProcessingParameters()
    project.layerTreeRoot().findLayer(traits).setItemVisibilityChecked(False)
    before = set(project.mapLayers())
    processing.runAndLoadResults("phytomass:analysetrial", values)
    (corrected,) = (
        n for key, n in project.mapLayers().items() if key not in before and n.isSpatial()
    )
    seen["corrected"] = [rule.label() for rule in corrected.renderer().rootRule().children()]
    show(corrected, "corrected")

    ranking = FOLDER / "ranking.csv"
    more = {"INPUT": "trial.laz", "TABLE": book, "MEASURED": "cut_agb", "FACTORS": ["sowing"]}
    dialog = open_dialog("trialtoranking", **grid, **more, ranking=str(ranking))
    shoot(dialog, "model_dialog")
    run_dialog(dialog)
    seen["ranking"] = len(ranking.read_text().splitlines()) - 1
    shoot(iface.mainWindow(), "ranked")
    project.removeAllMapLayers()


def surface_model():
    layers = {
        key: iface.addRasterLayer(str(FOLDER / f"{name}.tif"), name)
        for key, name in (("INPUT", "surface"), ("TERRAIN", "soil"))
    }
    dialog = open_dialog("birdseye")
    seen["terrain_by_default"] = bool(dialog.createProcessingParameters()["TERRAIN"])
    dialog.close()
    dialog = open_dialog("birdseye", **layers)
    shown = {box.currentText().partition(" ")[0] for box in dialog.findChildren(QComboBox)}
    seen["offered"] = sorted(shown & {"surface", "soil"})
    heights = run_dialog(dialog)["gdal"]
    seen["tallest"] = heights.dataProvider().bandStatistics(1).maximumValue
    core.QgsProject.instance().removeAllMapLayers()


def ecologist():
    outputs = {"OUTPUT": "leaf, wood.2026.06.laz", "WOOD": "wood.copc.laz"}
    paths = {key: str(FOLDER / name) for key, name in outputs.items()}
    run_dialog(open_dialog("leafwood", INPUT=str(FOLDER / "tree.laz"), **paths))
    layers = core.QgsProject.instance().mapLayers().values()
    (cloud,) = (layer for layer in layers if "leaf, wood" in layer.source())
    iface.mapCanvas().setExtent(cloud.extent().buffered(1))
    iface.messageBar().clearWidgets()
    iface.mapCanvas().refresh()
    shoot(iface.mainWindow(), "leafwood")
    seen["cloud"] = {
        "attribute": cloud.renderer().attribute(),
        "all_open": [layer.isValid() and layer.pointCount() > 0 for layer in layers],
        "present": cloud.attributes().indexOf("wood") >= 0,
        "legend": [category.label() for category in cloud.renderer().categories()],
    }
    core.QgsProject.instance().removeAllMapLayers()
    outputs = {"OUTPUT": "trees.gpkg", "CROWNS": "crowns.gpkg", "CLOUD": "by_tree.laz"}
    paths = {key: str(FOLDER / name) for key, name in outputs.items()}
    dialog = open_dialog("treemass", INPUT=str(FOLDER / "stand.laz"), WOOD_DENSITY=500, **paths)
    shoot(dialog, "treemass_dialog")
    run_dialog(dialog)
    layers = {Path(n.source()).name[:5]: n for n in core.QgsProject.instance().mapLayers().values()}
    iface.mapCanvas().setExtent(layers["crown"].extent().buffered(1))
    iface.messageBar().clearWidgets()
    iface.mapCanvas().refresh()
    shoot(iface.mainWindow(), "trees")
    seen["trees"] = {
        "attribute": layers["by_tr"].renderer().attribute(),
        "legend": [rule.label() for rule in layers["trees"].renderer().rootRule().children()],
    }


def cancel():
    (out := FOLDER / "cancelled").mkdir()
    dialog = open_dialog(
        "trainleafwood",
        INPUT=str(FOLDER / "tree.laz"),
        STEPS=100_000,
        OUTPUT=str(out / "m.safetensors"),
    )
    dialog.runButton().click()
    wait(lambda: dialog.findChild(QProgressBar, "progressBar").value() >= 5)
    before = len(engines())
    dialog.cancelButton().click()
    wait(dialog.runButton().isEnabled, 30)
    seen["cancelled"] = {
        "children_before": before,
        "children_after": len(engines()),
        "files": [p.name for p in out.iterdir()],
    }
    dialog.close()


def every_dialog():
    seen["dialogs"] = 0
    for algorithm in (
        core.QgsApplication.processingRegistry().providerById("phytomass").algorithms()
    ):
        dialog = open_dialog(algorithm.name())
        seen["dialogs"] += dialog.isVisible() and len(algorithm.shortHelpString()) > 100
        dialog.grab().save(str(FOLDER / f"dialog_{algorithm.name()}.png"))
        dialog.close()


def other_dialogs():
    """Batch mode, and a step in the model designer."""
    from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
    from processing.modeler.ModelerParametersDialog import ModelerParametersDialog

    from phytomass.plugin.shipped_model import model_file

    registry = core.QgsApplication.processingRegistry()
    batch = BatchAlgorithmDialog(registry.createAlgorithmById("phytomass:analysetrial"))
    model = core.QgsProcessingModelAlgorithm()
    model.fromFile(str(model_file("ranking")))
    step = ModelerParametersDialog(
        registry.algorithmById("phytomass:analysetrial"), model, "analysetrial"
    )
    for name, dialog in (("batch", batch), ("designer", step)):
        dialog.show()
        dialog.grab().save(str(FOLDER / f"{name}.png"))
    seen["step_traits"] = step.createAlgorithm().parameterSources()["TRAITS"][0].staticValue()


def finish(*error):
    if error:
        seen["error"] = "".join(traceback.format_exception(*error))
    (FOLDER / "seen.json").write_text(json.dumps(seen))
    os._exit(0)


def session():
    sys.excepthook = finish  # or an error in a widget would open a message box, and wait
    try:
        os.chdir(FOLDER)
        iface.mainWindow().resize(1200, 760)
        for step in (
            breeder,
            season,
            surface_model,
            ecologist,
            cancel,
            every_dialog,
            other_dialogs,
        ):
            step()
        seen["heavy_modules"] = sorted({"torch", "rasterio", "laspy", "numba"} & sys.modules.keys())
    except BaseException:
        finish(*sys.exc_info())
    finish()


QTimer.singleShot(500, session)
