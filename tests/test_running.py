"""Jobs in other people's programs, and on machines that are less than ideal."""

import json
import os
import resource
import signal
import subprocess
import sys
import threading

import matplotlib
import numpy as np
import pytest
import torch
from helpers import ROOT, box, field, write_las, write_plots

import phytomass
from phytomass.compute.threads import interruptible
from phytomass.trees import classifier, stand


def run_script(script, folder, **variables):
    command = [sys.executable, "-c", script]
    options = {"capture_output": True, "text": True, "timeout": 200, "cwd": folder}
    return subprocess.run(command, env=os.environ | variables, check=False, **options)


def test_a_forked_pool_works_after_a_first_call(tmp_path):
    write_las(tmp_path / "a.laz", field(150_000), point_format=1)
    write_plots(tmp_path / "p.gpkg", [box(0, 0, 8, 6)])
    script = """if True:
        import multiprocessing, phytomass
        def jobs(name):
            phytomass.biomass(input="a.laz", output=name + ".csv")
            phytomass.cropplots(input="a.laz", plots="p.gpkg", output=name)
            return phytomass.leafwood(input="a.laz", passes=1, output=name + ".laz")["wood_share"]
        first = jobs("first")
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply_async(jobs, ["second"]).get(60) == first"""
    done = run_script(script, tmp_path)
    assert done.returncode == 0, done.stderr


def test_the_api_leaves_torch_and_matplotlib_as_they_were(trial, tmp_path):
    state, settings = torch.get_rng_state(), dict(matplotlib.rcParams.items())
    phytomass.trainbiomass(
        **trial, measured="true_agb", unit="$^$", output=tmp_path / "m.safetensors"
    )
    assert torch.get_rng_state().equal(state)
    assert dict(matplotlib.rcParams.items()) == settings
    assert matplotlib.rcParams["text.parse_math"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "sums.py").write_text(
        "from phytomass.compute.kernels import kernel\n@kernel\ndef add(a, b): return a + b\n"
    )
    for blocked in ("__pycache__", "home"):  # files, where folders would have to be made
        (tmp_path / blocked).touch()
    home = str(tmp_path / "home")
    done = run_script(
        "import sums; print(sums.add(1, 2))", tmp_path, HOME=home, XDG_CACHE_HOME=home
    )
    assert done.stdout == "3\n", done.stderr


def test_pdal_and_training_run_in_a_process_that_skips_pandas(tmp_path, cli):
    cloud = write_las(tmp_path / "a.laz", field(900), label=np.arange(900) % 2)
    for job in (["leafwood"], ["trainleafwood", "--steps", 1]):
        done = cli(*job, "--input", cloud, "--output", tmp_path / f"{job[0]}.copc.laz")
        assert done.returncode == 0, done.stderr


def test_a_full_temporary_folder_is_named(tmp_path, cli):
    np.save(cloud := tmp_path / "a.npy", field())
    done = cli(
        *("plottraits", "--input", cloud, "--output", tmp_path / "o.csv"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10**6, 10**6)),
    )
    assert done.stderr.startswith("Error: Cannot write to the temporary folder")


def test_the_limit_on_trees_is_checked_before_the_network_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(stand, "MOST_TREES", 100)
    monkeypatch.delattr(classifier, "_classify_tile")
    cloud = write_las(tmp_path / "a.laz", field(500), tree=np.arange(500.0))
    with pytest.raises(phytomass.PhytomassError, match="over 100 values"):
        phytomass.leafwood(
            input=cloud, output=tmp_path / "o.laz", summary=tmp_path / "s.csv", tree_field="tree"
        )


def test_a_cancel_does_not_wait_for_a_library():
    released = threading.Event()
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        interruptible(released.wait)
    released.set()


def test_the_engine_hears_a_cancel_when_qgis_was_started_in_the_background(tmp_path):
    """A shell's `&` makes a program and its children ignore SIGINT."""
    values = {"ranges": 10, "rows": 30, "output": str(tmp_path / "samples")}
    request = json.dumps({"algorithm": "sampledata", "values": values, "protected": []})
    engine = [sys.executable, ROOT / "__main__.py", "--child"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["sh", "-c", 'trap "" INT; exec "$@"', "sh", *engine], **pipes) as child:
        print(request, file=child.stdin, flush=True)
        next(line for line in child.stdout if json.loads(line).get("progress"))
        child.stdin.close()
        child.stdout.read()
    assert child.returncode == 130
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(torch.cuda.is_available(), reason="the GPU here works")
@pytest.mark.parametrize("device", ["auto", "cuda"])
def test_a_gpu_that_cannot_be_used_leads_to_the_cpu(device, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    cloud = write_las(tmp_path / "a.laz", field(500))
    assert (
        phytomass.leafwood(input=cloud, device=device, output=tmp_path / "o.laz")["points"] == 500
    )
    assert "The GPU cannot be used" in caplog.text


def test_the_engine_is_proved_without_embree(tmp_path):
    (tmp_path / "embreex.py").write_text("raise ImportError")
    paths = {"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ["PYTHONPATH"]])}
    proof = f"import runpy; runpy.run_path({str(ROOT / 'algorithms/engine/proof.py')!r}, run_name='__main__')"
    assert run_script(proof, tmp_path, **paths).stdout.startswith("Both networks ran")
    done = run_script("import phytomass; phytomass.sampledata(output='s')", tmp_path, **paths)
    assert "PhytomassError: Simulating a scan needs the package embreex" in done.stderr
