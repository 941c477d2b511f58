"""A real scheduler and two worker processes, on loopback."""

import os
import signal

import laspy
import numpy as np
import pytest
import rasterio
import torch
from helpers import column

import phytomass
from phytomass.canopy import plot_sets
from phytomass.lidar import blocks

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as running:
        yield running


def test_the_command_line_reaches_a_cluster(cluster, trial, tmp_path, cli):
    keys = ("--input", trial["input"], "--plots", trial["plots"], "--output", tmp_path / "t.csv")
    done = cli("plottraits", *keys, "--scheduler", cluster.scheduler_address)
    assert "measured: 24" in done.stdout, done.stderr


def test_plots_on_a_cluster_equal_the_local_run(cluster, trial, calibrated, tmp_path, monkeypatch):
    monkeypatch.setattr(plot_sets, "_BATCH_POINTS", 40_000)
    masses = [
        column(
            phytomass.biomass(
                **trial, model=calibrated["output"], scheduler=address, output=tmp_path / "b.csv"
            )["output"],
            "agb",
        )
        for address in (None, cluster.scheduler_address)
    ]
    np.testing.assert_allclose(*masses, rtol=1e-5)
    assert cluster.scheduler.n_tasks >= 6


def test_a_map_on_a_cluster_equals_the_local_one(cluster, trial, calibrated, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_POINTS", 100_000)
    maps, keys = [], {"input": trial["input"], "model": calibrated["output"]}
    for address in (None, cluster.scheduler_address):
        path = phytomass.biomassmap(**keys, scheduler=address, output=tmp_path / "m.tif")["output"]
        with rasterio.open(path) as raster:
            maps.append(raster.read())
    np.testing.assert_allclose(*maps, rtol=1e-4)
    assert maps[0][0].max() > 300


@pytest.mark.skipif(torch.cuda.is_available(), reason="it needs workers without CUDA")
def test_it_is_the_workers_that_need_the_device(cluster, samples, tmp_path, caplog):
    settings = {"scheduler": cluster.scheduler_address, "output": tmp_path / "o.laz"}
    with (
        caplog.at_level("INFO", "phytomass"),
        pytest.raises(phytomass.PhytomassError, match="cuda"),
    ):
        phytomass.leafwood(input=samples / "tree.laz", device="cuda", **settings)
    assert "runs on the Dask workers" in caplog.text


def test_tiles_equal_the_local_run_though_a_worker_is_killed(cluster, samples, tmp_path):
    victims = [cluster.workers[0].pid]

    def kill_halfway(share):
        if share > 0.3 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    settings = {"input": samples / "tree.laz", "tile_points": 40_000, "passes": 1}
    phytomass.leafwood(
        **settings,
        output=tmp_path / "far.laz",
        scheduler=cluster.scheduler_address,
        progress=kill_halfway,
    )
    phytomass.leafwood(**settings, output=tmp_path / "here.laz")
    assert not victims
    assert (
        laspy.read(tmp_path / "far.laz").points.array.tobytes()
        == laspy.read(tmp_path / "here.laz").points.array.tobytes()
    )


def test_trees_equal_the_local_run(cluster, samples):
    here = phytomass.treemass(input=samples / "stand.laz")["output"]
    far = phytomass.treemass(input=samples / "stand.laz", scheduler=cluster.scheduler_address)
    assert far["output"].n_points.tolist() == here.n_points.tolist()
    assert far["output"].wood_vol.tolist() == pytest.approx(here.wood_vol.tolist(), rel=1e-4)
