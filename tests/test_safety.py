"""Whatever goes wrong, the old outputs and the inputs stay as they were."""

import os
import random
import re
import resource
import shutil
import signal
import subprocess
import sys
import time

import laspy
import numpy as np
import pyogrio
import pytest
from helpers import ROOT, box, field, write_las, write_plots

import phytomass

JOBS = {
    "plottraits": "o.gpkg",
    "birdseye": "o.tif",
    "cropplots": "o",
    "biomass": "o.csv",
    "leafwood": "o.laz",
}


def arguments(algorithm, cloud, plots, folder):
    return [
        algorithm,
        "--input",
        cloud,
        *([] if algorithm == "leafwood" else ["--plots", plots]),
        "--output",
        folder / JOBS[algorithm],
    ]


def assert_plain_failure(done, cause):
    lines = [line for line in done.stderr.splitlines() if line.startswith("Error: ")]
    assert (done.returncode, len(lines), "Traceback" in done.stderr) == (1, 1, False), done.stderr
    assert re.search(cause, lines[0]), lines[0]


@pytest.mark.parametrize("algorithm", JOBS)
def test_bad_input_gives_one_line_and_leaves_nothing(algorithm, trial, tmp_path, cli):
    (tmp_path / "junk.laz").write_text("not a cloud")
    cases = [
        (tmp_path / "none.laz", trial["plots"], "does not exist"),
        (tmp_path / "junk.laz", trial["plots"], "junk.laz"),
    ]
    if algorithm != "leafwood":
        cases.append(
            (
                trial["input"],
                write_plots(tmp_path / "far.gpkg", [box(0, 0, 1, 1)]),
                "No plot overlaps",
            )
        )
    for cloud, plots, cause in cases:
        assert_plain_failure(cli(*arguments(algorithm, cloud, plots, tmp_path / "new/out")), cause)
        assert not (tmp_path / "new").exists()


def test_an_input_is_never_overwritten(tmp_path):
    (folder := tmp_path / "in").mkdir()
    cloud, plots = (
        write_las(folder / "1.laz", field()),
        write_plots(tmp_path / "p.gpkg", [box(1, 1, 2, 2)]),
    )
    (tmp_path / "link.laz").symlink_to(cloud)
    before = cloud.read_bytes(), plots.read_bytes()
    for algorithm, values in (
        ("leafwood", {"input": cloud, "output": tmp_path / "link.laz"}),
        ("leafwood", {"input": folder, "output": cloud}),
        ("plottraits", {"input": cloud, "plots": plots, "output": plots}),
        ("cropplots", {"input": cloud, "plots": plots, "output": folder}),
    ):
        with pytest.raises(phytomass.PhytomassError, match="would overwrite the input"):
            getattr(phytomass, algorithm)(**values)
    assert (cloud.read_bytes(), plots.read_bytes()) == before
    assert list(folder.iterdir()) == [cloud]


def test_a_new_output_sets_aside_qgiss_old_index(tmp_path):
    (folder := tmp_path / "été à l'abri").mkdir()
    (folder / "o.copc.laz").write_text("old index")
    phytomass.leafwood(input=write_las(folder / "çà.laz", field(500)), output=folder / "o.laz")
    assert sorted(path.name for path in folder.iterdir()) == ["o.copc.laz.old", "o.laz", "çà.laz"]


@pytest.mark.parametrize("algorithm", JOBS)
def test_a_write_that_runs_out_of_room_leaves_the_old_output(algorithm, trial, tmp_path, cli):
    """The kernel refuses to grow any file past 3 kB, as a full disk would."""
    command = arguments(
        algorithm,
        trial["input"].with_name("tree.laz" if algorithm == "leafwood" else "trial.laz"),
        trial["plots"],
        tmp_path,
    )
    assert cli(*command).returncode == 0
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    assert_plain_failure(
        cli(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))),
        "File too large|Is the disk full",
    )
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_kill_at_any_moment_leaves_the_old_output_or_a_whole_new_one(blow, samples, tmp_path):
    source, output = samples / "tree.laz", tmp_path / "o.laz"
    command = [
        sys.executable,
        ROOT / "__main__.py",
        "leafwood",
        "--input",
        source,
        "--output",
        output,
        "--passes",
        "1",
    ]
    start = time.monotonic()
    subprocess.run(command, check=True, capture_output=True)
    duration, moments = time.monotonic() - start, random.Random(blow)
    for _ in range(3):
        output.write_text("old")
        process = subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True)
        time.sleep(moments.uniform(0.2, 1) * duration)
        process.send_signal(blow)
        process.wait(60)
        assert (
            output.read_bytes() == b"old"
            or len(laspy.read(output).points) == laspy.open(source).header.point_count
        )
        assert [path.name for path in tmp_path.glob("[!.]*")] == ["o.laz"]
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
    subprocess.run(command, check=True, capture_output=True)
    assert list(tmp_path.iterdir()) == [output]


def test_a_geopackage_with_other_layers_is_not_replaced(trial, tmp_path):
    for layer in ("roads", "fences"):
        pyogrio.raw.write(tmp_path / "farm.gpkg", None, [np.arange(2)], ["a"], layer=layer)
    with pytest.raises(
        phytomass.PhytomassError, match="lose its layers fences, roads|roads, fences"
    ):
        phytomass.plottraits(**trial, output=tmp_path / "farm.gpkg")


@pytest.mark.parametrize("output", ["t.gpkg", "t.shp", "t.geojson", "t.tif", "t.laz", "t.copc.laz"])
def test_a_full_disk(output, trial, tmp_path):
    """A file system of 8 kB, mounted where only this one command sees it."""
    script = (
        'mount -t tmpfs -o size=8k none "$0" || exit 77; "$@"; status=$?; ls -A "$0"; exit $status'
    )
    if (
        not shutil.which("unshare")
        or subprocess.run(
            ["unshare", "-rm", "sh", "-c", script, tmp_path, "true"], check=False
        ).returncode
    ):
        pytest.skip("this system does not let a test mount a small file system")
    algorithm = {"tif": "birdseye", "laz": "leafwood"}.get(output[-3:], "plottraits")
    cloud = (
        write_las(tmp_path / "c.laz", field(9000)) if algorithm == "leafwood" else trial["input"]
    )
    (disk := tmp_path / "disk").mkdir()
    command = [
        sys.executable,
        ROOT / "__main__.py",
        *arguments(algorithm, cloud, trial["plots"], disk)[:-1],
        disk / output,
    ]
    done = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script, disk, *command],
        capture_output=True,
        text=True,
        check=False,
    )
    assert_plain_failure(done, "No space left|Is the disk full")
    assert done.stdout == ""
