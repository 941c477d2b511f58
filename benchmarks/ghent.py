"""Train and score on a folder in the layout of Ghent University's tropical leaf-wood set.

FOLDER has train/, validation/ and test/, each with one tree to a file, as rows of x, y, z and label.
"""

import argparse
from pathlib import Path

import phytomass


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--start", choices=("paper", "compact", "bundled"), default="paper")
    parser.add_argument("--steps", type=int, help="by default the paper's 100 epochs")
    parser.add_argument("--output", type=Path, default=Path("build/ghent"))
    arguments = parser.parse_args()
    folder, out = arguments.folder, arguments.output
    trained = phytomass.trainleafwood(
        input=folder / "train",
        validation=folder / "validation",
        start=arguments.start,
        steps=arguments.steps,
        output=out / "model.safetensors",
        report=out / "training.html",
    )
    scored = phytomass.scoreleafwood(
        input=folder / "test",
        model=trained["output"],
        output=out / "scores.csv",
        report=out / "scores.html",
    )
    print(
        f"Test mIoU {scored['miou']:.1f} and accuracy {scored['accuracy']:.1f}; the paper has 86.8 "
        f"and 94.8. See {scored['report']}."
    )


if __name__ == "__main__":
    main()
