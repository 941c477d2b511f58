"""Give the algorithms thousands of truncated and corrupted copies of our own samples and models.

Each runs in a forked process with a cap on memory and time. LAS and LAZ have no checksum, so damage
to a stored value can pass: those runs are counted apart, as "every point, some changed".
"""

import argparse
import os
import resource
import signal
import traceback
import warnings
from collections import Counter
from pathlib import Path

import laspy
import numpy as np
from timing import WORK

import phytomass
from phytomass.lidar.cloud import open_cloud
from phytomass.models.files import BUNDLED, load_model_file
from phytomass.models.randlanet.storage import load_leaf_wood_model

OUTCOMES = ("right result", "plain error", "every point, some changed", "SHORT READ", "TRACEBACK")
POINTS = 60_000  # two chunks of LAZ


def damaged(content: bytes, rng: np.random.Generator) -> tuple[str, bytes]:
    kind = str(rng.choice(["truncated", "header", "body", "tail"]))
    if kind == "truncated":
        return kind, content[
            : int(
                len(content) ** rng.random() if rng.random() < 0.5 else rng.integers(len(content))
            )
        ]
    low, high = {
        "header": (0, 500),
        "body": (0, len(content)),
        "tail": (len(content) - 40, len(content)),
    }[kind]
    at, length = int(rng.integers(low, high)), int(rng.choice([1, 1, 4, 64]))
    return kind, (content[:at] + rng.bytes(length) + content[at + length :])[: len(content)]


def attempt(path: Path, original: np.ndarray | str) -> int:
    if isinstance(original, str):
        model = (
            load_leaf_wood_model(path)
            if "leafwood" in path.name
            else load_model_file(path, "biomass")
        )
        return 0 if model.checksum == original else 3
    xyz = np.concatenate(
        [np.c_[c.records.x, c.records.y, c.records.z] for c in open_cloud([path]).chunks()]
    )
    if len(xyz) != len(original):
        return 3
    phytomass.plottraits(input=path, output=path.with_suffix(".csv"))
    return 0 if np.array_equal(xyz, original) else 2


def in_a_child(path: Path, original: np.ndarray | str) -> str:
    if not (child := os.fork()):
        resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
        signal.alarm(30)
        try:
            os._exit(attempt(path, original))
        except phytomass.PhytomassError:
            os._exit(1)
        except BaseException:
            traceback.print_exc()
            os._exit(4)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return OUTCOMES[status] if status >= 0 else "HANG" if status == -signal.SIGALRM else "CRASH"


def originals(folder: Path) -> dict[Path, np.ndarray | str]:
    """Made in a child, so that this process has no threads when it forks."""
    if not (child := os.fork()):
        cloud = laspy.read(
            phytomass.sampledata(output=folder, ranges=1, rows=4)["output"] / "trial.laz"
        )
        cloud.points = cloud.points[:POINTS]
        for name, points in (
            ("6.laz", cloud),
            ("6.las", cloud),
            ("1.laz", laspy.convert(cloud, point_format_id=1)),
        ):
            points.write(folder / f"format{name}")
        os._exit(0)
    os.waitpid(child, 0)
    xyz = laspy.read(folder / "format6.las").xyz
    phytomass.plottraits(input=folder / "format6.las", output=folder / "warm.csv")
    models = {
        BUNDLED / f"{kind}.safetensors": load_model_file(
            BUNDLED / f"{kind}.safetensors", kind
        ).checksum
        for kind in ("leafwood", "biomass")
    }
    return {**dict.fromkeys(sorted(folder.glob("format*")), xyz), **models}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=600, help="of each of five files")
    copies, folder = parser.parse_args().copies, WORK / "damage"
    os.environ["OMP_NUM_THREADS"] = "1"
    warnings.simplefilter("ignore", DeprecationWarning)
    for source, original in originals(folder).items():
        tally: Counter[str] = Counter()
        for number in range(copies):
            kind, content = damaged(source.read_bytes(), np.random.default_rng(number))
            (copy := folder / f"damaged_{source.name}").write_bytes(content)
            tally[outcome := in_a_child(copy, original)] += 1
            if outcome.isupper():
                print(f"{outcome}: copy {number} of {source.name}, {kind}", flush=True)
        print(source.name, dict(tally), flush=True)


if __name__ == "__main__":
    main()
