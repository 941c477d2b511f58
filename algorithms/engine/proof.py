"""A script that runs both networks on a tiny sample, which also compiles and caches the kernels."""

import logging
import runpy
import sys
import tempfile
from importlib import import_module
from pathlib import Path


def write_samples(folder: Path) -> None:
    """A crop, and a stem with a crown. They are not ray-cast, since Embree may be missing."""
    import laspy
    import numpy as np

    rng = np.random.default_rng(0)
    heights = np.where(rng.random(40_000) < 0.8, 0.8 * rng.beta(4, 2, 40_000), 0)
    angles, along = rng.uniform(0, [2 * np.pi, 4], (15_000, 2)).T
    stem = np.c_[0.15 * np.cos(angles), 0.15 * np.sin(angles), along]
    clouds = {
        "crop": np.c_[rng.uniform(0, 4, (len(heights), 2)), heights],
        "tree": np.r_[stem, rng.normal([0, 0, 5], 0.6, (15_000, 3))],
    }
    for name, xyz in clouds.items():
        cloud = laspy.create(point_format=6)
        cloud.header.scales = np.full(3, 0.001)
        cloud.xyz = xyz
        cloud.write(folder / f"{name}.laz")
    (folder / "plots.csv").write_text('WKT,plot\n"POLYGON((1 1,3 1,3 3,1 3,1 1))",1\n')


def prove() -> None:
    del sys.path[0]
    runpy.run_path(str(Path(__file__).absolute().parents[2] / "__main__.py"))[
        "import_this_folder"
    ]()
    logging.getLogger("phytomass").setLevel(logging.ERROR)
    phytomass, torch = import_module("phytomass"), import_module("torch")
    with tempfile.TemporaryDirectory() as scratch:
        write_samples(folder := Path(scratch))
        crop = folder / "crop.laz"
        plots = phytomass.biomass(input=crop, plots=folder / "plots.csv", output=folder / "b.gpkg")
        phytomass.birdseye(input=crop, output=folder / "height.tif")
        tree = phytomass.leafwood(input=folder / "tree.laz", output=folder / "wood.laz")
        weighed = phytomass.treemass(input=folder / "tree.laz", output=folder / "trees.gpkg")
    if plots["predicted"] != 1 or weighed["trees"] != 1 or not 0.3 < tree["wood_share"] < 0.7:
        sys.exit("The networks gave wrong answers on the samples.")
    on_gpu = import_module("phytomass.models.device").choose_device("auto") == "cuda"
    unusable = ", since this build cannot use the GPU" if torch.cuda.is_available() else ""
    print(
        f"Both networks ran, with torch {torch.__version__} on the "
        f"{'GPU' if on_gpu else 'CPU' + unusable}."
    )


if __name__ == "__main__":
    prove()
