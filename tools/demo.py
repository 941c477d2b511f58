"""Run both jobs through qgis_process on simulated data. Leaves layers, pictures and a QGIS project."""

import subprocess
import sys
from pathlib import Path

import laspy
from matplotlib.figure import Figure
from matplotlib.image import imread
from qgis import core
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QFont

from phytomass.plugin.styles import POINT_CLASSES, apply_style, name_band


def process(algorithm: str, **values: object) -> None:
    command = [
        "qgis_process",
        "run",
        f"phytomass:{algorithm}",
        "--",
        *(f"{k}={v}" for k, v in values.items()),
    ]
    print("$", " ".join(command), flush=True)
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)


def run_jobs(folder: Path) -> None:
    trial = {"INPUT": folder / "trial.laz", "PLOTS": folder / "plots.gpkg"}
    model = folder / "model.safetensors"
    process("sampledata", OUTPUT=folder)
    process(
        "birdseye",
        INPUT=trial["INPUT"],
        BANDS="height,terrain,density",
        OUTPUT=folder / "height.tif",
    )
    process("trainbiomass", **trial, MEASURED="cut_agb", FACTORS="sowing", OUTPUT=model)
    process(
        "biomass",
        **trial,
        MODEL=model,
        RASTER=folder / "biomass.tif",
        OUTPUT=folder / "biomass.gpkg",
    )
    process(
        "analysetrial",
        INPUT=folder / "biomass.gpkg",
        TRAITS="agb,h_p95",
        FACTORS="sowing",
        REPORT=folder / "ranking.html",
        OUTPUT=folder / "ranking.csv",
    )
    process("leafwood", INPUT=folder / "tree.laz", OUTPUT=folder / "leafwood.copc.laz")
    process(
        "treemass",
        INPUT=folder / "stand.laz",
        SPECIES="Fagus sylvatica",
        CROWNS=folder / "crowns.gpkg",
        REPORT=folder / "trees.html",
        OUTPUT=folder / "trees.gpkg",
    )


def make_project(folder: Path) -> None:
    project = core.QgsProject.instance()
    layers = {
        "wood": core.QgsPointCloudLayer(str(folder / "leafwood.copc.laz"), "Leaf and wood", "copc"),
        "height": core.QgsRasterLayer(str(folder / "height.tif"), "Canopy height"),
        "mass": core.QgsRasterLayer(str(folder / "biomass.tif"), "Biomass within plots"),
        "agb": core.QgsVectorLayer(str(folder / "biomass.gpkg"), "Biomass"),
    }
    for style, layer in layers.items():
        apply_style(layer, style)
        project.addMapLayer(layer)
    stand = [core.QgsVectorLayer(str(folder / f"{n.lower()}.gpkg"), n) for n in ("Crowns", "Trees")]
    for style, layer in zip(("crown", "agb"), stand, strict=True):
        apply_style(layer, style)
        project.addMapLayer(layer)
    for hidden in ("height", "mass"):
        name_band(node := project.layerTreeRoot().findLayer(layers[hidden]))
        node.setItemVisibilityChecked(False)
    plots = layers["agb"]
    project.setCrs(plots.crs())
    project.viewSettings().setDefaultViewExtent(
        core.QgsReferencedRectangle(plots.extent().buffered(2), plots.crs())
    )
    project.write(str(folder / "demo.qgz"))
    for style, name in (("agb", "biomass.png"), ("height", "height.png")):
        draw_map(project, [layers[style]], layers["height"].extent(), folder / name)
    draw_map(project, stand[::-1], stand[0].extent().buffered(1), folder / "trees.png")


def draw_map(
    project: core.QgsProject, layers: list[core.QgsMapLayer], extent: core.QgsRectangle, path: Path
) -> None:
    layout = core.QgsLayout(project)
    layout.initializeDefaults()
    layout.pageCollection().page(0).setPageSize(core.QgsLayoutSize(170, 150))
    view, legend = core.QgsLayoutItemMap(layout), core.QgsLayoutItemLegend(layout)
    view.attemptResize(core.QgsLayoutSize(135, 120))
    view.attemptMove(core.QgsLayoutPoint(33, 28))
    view.setLayers(layers)
    view.zoomToExtent(extent)
    legend.setAutoUpdateModel(False)
    legend.model().rootGroup().clear()
    node = legend.model().rootGroup().addLayer(layers[0])
    if isinstance(layers[0], core.QgsRasterLayer):
        name_band(node)
    for part in (core.QgsLegendStyle.Style.Subgroup, core.QgsLegendStyle.Style.SymbolLabel):
        legend.rstyle(part).setTextFormat(core.QgsTextFormat.fromQFont(QFont("DejaVu Sans", 11)))
    legend.setBackgroundEnabled(False)
    layout.addLayoutItem(view)
    layout.addLayoutItem(legend)
    core.QgsLayoutExporter(layout).renderPageToImage(0, QSize(850, 750)).save(str(path))


def draw_pictures(folder: Path) -> None:
    cloud = laspy.read(folder / "leafwood.copc.laz")
    xyz = cloud.xyz - cloud.xyz.min(axis=0)
    alone, together = Figure((6, 7), layout="constrained"), Figure((16, 4.2), layout="constrained")
    first, second, right, last = together.subplots(1, 4)
    maps = (
        (first, "height", "birdseye"),
        (second, "biomass", "biomass"),
        (last, "trees", "treemass"),
    )
    for axes, name, title in maps:
        axes.imshow(imread(folder / f"{name}.png"))
        axes.set(title=title)
        axes.set_axis_off()
    for axes in (alone.subplots(), right):
        for value, label, colour in POINT_CLASSES[:2]:
            axes.plot(
                *xyz[cloud.wood == value, ::2].T,
                ".",
                markersize=0.6,
                markeredgewidth=0,
                color=colour,
                label=label,
            )
        axes.set(aspect=1, title="leafwood")
        axes.set_axis_off()
        axes.legend(markerscale=22, frameon=False, loc="lower right")
    alone.savefig(folder / "leafwood.png", dpi=110)
    together.savefig(folder / "demo.png", dpi=100)


def main(place: str = "demo") -> None:
    folder = Path(place).absolute()
    run_jobs(Path(place))
    application = core.QgsApplication([], False)
    application.initQgis()
    make_project(folder)
    application.exitQgis()
    draw_pictures(folder)
    print(f"Open {folder / 'demo.qgz'} in QGIS, or look at demo.png and the reports beside it.")


if __name__ == "__main__":
    main(*sys.argv[1:])
