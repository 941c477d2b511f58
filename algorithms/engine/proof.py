"""A script that runs both networks on a tiny sample, which also compiles and caches the kernels."""

import runpy
import sys
import tempfile
from importlib import import_module
from pathlib import Path


def prove() -> None:
    del sys.path[0]
    runpy.run_path(str(Path(__file__).absolute().parents[2] / "__main__.py"))[
        "import_this_folder"
    ]()
    phytomass, torch = import_module("phytomass"), import_module("torch")
    with tempfile.TemporaryDirectory() as scratch:
        folder = phytomass.sampledata(output=Path(scratch), ranges=1, rows=2)["output"]
        plots = phytomass.biomass(
            input=folder / "trial.laz", plots=folder / "plots.gpkg", output=folder / "b.gpkg"
        )
        phytomass.birdseye(input=folder / "trial.laz", output=folder / "height.tif")
        tree = phytomass.leafwood(input=folder / "tree.laz", output=folder / "wood.laz")
    if plots["predicted"] != 2 or not 0.02 < tree["wood_share"] < 0.9:
        sys.exit("The networks gave wrong answers on the samples.")
    print(
        f"Both networks ran, with torch {torch.__version__} on the "
        f"{'GPU' if torch.cuda.is_available() else 'CPU'}."
    )


if __name__ == "__main__":
    prove()
