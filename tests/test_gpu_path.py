"""The operations that a GPU runs: on the CPU everywhere, and on CUDA where there is one.

They need no GIS library: `pytest --noconftest --hypothesis-profile=ci tests/test_gpu_path.py`.
"""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from phytomass.models.bionet import storage as bionet_storage
from phytomass.models.bionet.inference import describe_windows
from phytomass.models.bionet.windows import cut_windows
from phytomass.models.device import KERNELS, Backend
from phytomass.models.files import BUNDLED, load_model_file
from phytomass.models.randlanet import training
from phytomass.models.randlanet.architecture import COMPACT, Architecture
from phytomass.models.randlanet.box_tree import BoxTree
from phytomass.models.randlanet.inference import Predictor
from phytomass.models.randlanet.patches import labelled_cloud
from phytomass.models.randlanet.pyramid import build_levels
from phytomass.models.randlanet.scan_quality import ScanQuality
from phytomass.models.randlanet.storage import (
    load_leaf_wood_model,
    to_cpu_network,
    to_model_file,
    to_torch_network,
)
from phytomass.models.randlanet.thinning import thin, thin_with_torch
from phytomass.models.randlanet.torch_inference import POINT_BYTES, TorchPredictor
from phytomass.models.randlanet.torch_network import RandLANet
from phytomass.simulation.cereals import points_on
from phytomass.simulation.trees import grow_tree, random_habit

BUDGET = 2**24
QUALITY = ScanQuality(0.005, 20)
TORCH = Backend(uses_kernels=False, memory_budget=BUDGET)
no_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
seeds = st.integers(0, 1000)


@pytest.fixture(scope="module", params=["cpu", pytest.param("cuda", marks=no_cuda)])
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="module")
def tree():
    rng = np.random.default_rng(3)
    return points_on(grow_tree(random_habit(rng, 9), rng).triangles, 40_000, rng)


def clumps(seed, count):
    """Densities a thousandfold apart, as between a stem and stray points."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, 3)) * rng.choice([0.05, 0.5, 20], (count, 1)) - 3


def wood_probability(network, xyz, quality, passes=1, backend=None):
    """By the kernels, unless torch is given a `backend`."""
    if backend:
        return TorchPredictor(network, backend).wood_probability(xyz, quality, passes)
    return Predictor(to_cpu_network(to_model_file(network, {}))).wood_probability(
        xyz, quality, passes
    )


def peak_bytes(work):
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        work()
    events = [e for e in profile.profiler.kineto_results.events() if e.name() == "[memory]"]
    return np.cumsum([e.nbytes() for e in sorted(events, key=lambda e: e.start_ns())]).max()


@given(seeds, st.integers(1, 3000), st.integers(0, 3))
def test_thinning_equals_the_kernels(device, seed, count, draw):
    xyz = clumps(seed, count)
    ours = thin_with_torch(torch.tensor(xyz, device=device), 0.02, draw).to("cpu")
    kernels = thin(xyz, 0.02, draw).to("cpu")
    torch.testing.assert_close(ours.centres, kernels.centres, rtol=2e-7, atol=0)
    assert all((a == b).all() for a, b in zip(ours[1:], kernels[1:], strict=True))


@given(seeds, st.integers(1, 1500), st.sampled_from([1, 16]), st.sampled_from([2**17, BUDGET]))
def test_neighbours_are_exact_however_little_memory_there_is(device, seed, count, wanted, budget):
    voxels = thin(clumps(seed, count), 0.02).to(device)
    step = 4 if wanted == 1 else 1
    points = BoxTree(voxels.centres[::step], voxels.codes[::step].contiguous(), budget)
    wanted = min(wanted, len(points.xyz))
    found = points.nearest(BoxTree(voxels.centres, voxels.codes, budget), wanted).cpu().numpy()
    queries, xyz = voxels.centres.cpu().numpy(), points.xyz.cpu().numpy()
    truth = KDTree(xyz).query(queries, range(1, wanted + 1))[0]
    np.testing.assert_allclose(np.linalg.norm(xyz[found] - queries[:, None], axis=2), truth, 1e-5)


def test_levels_equal_the_kernels(device, tree):
    voxels = thin(tree, 0.02)
    ours = build_levels(voxels.to(device), COMPACT, 0.01, TORCH)
    for level, kernels in zip(ours, build_levels(voxels, COMPACT, 0.01), strict=True):
        level, kernels = level.to("cpu", KERNELS), kernels.to("cpu", KERNELS)
        assert (level.parent == kernels.parent).float().mean() > 0.999
        assert (level.features - kernels.features).abs().amax(dim=1).quantile(0.999) < 1e-3


def test_labels_in_half_precision_agree_with_the_kernels(device, tree):
    network = to_torch_network(load_leaf_wood_model(None))
    kernels = wood_probability(network, tree, QUALITY, 2)
    ours = wood_probability(network.to(device), tree, QUALITY, 2, TORCH)
    assert np.mean((ours >= 0.5) == (kernels >= 0.5)) > 0.999
    assert 1e-4 < np.quantile(np.abs(ours - kernels), 0.999) < 0.01  # it was float16, and no worse


def test_a_network_that_overflows_half_precision_is_run_in_single(device, tree):
    network = to_torch_network(load_leaf_wood_model(None))
    with torch.no_grad():
        for name in ("head.0.norm.weight", "head.0.norm.bias"):
            network.get_parameter(name).mul_(1e6)
        network.get_parameter("head.1.weight").div_(1e6)
    kernels = wood_probability(network, tree[:3000], QUALITY)
    ours = wood_probability(network.to(device), tree[:3000], QUALITY, backend=TORCH)
    assert np.quantile(np.abs(ours - kernels), 0.99) < 1e-3


@pytest.mark.parametrize("count", [3, 5000])
def test_the_paper_preset_agrees_with_the_kernels(device, tree, count):
    torch.manual_seed(0)
    network = RandLANet(Architecture((16, 64), (4, 2), stem=3, patch=2048))
    kernels = wood_probability(network, tree[:count], QUALITY)
    ours = wood_probability(network.to(device), tree[:count], QUALITY, backend=TORCH)
    np.testing.assert_allclose(ours, kernels, atol=1e-3)


@pytest.mark.parametrize("patch", [0, 1024])
def test_no_tensor_is_left_on_the_default_device(tree, patch):
    network = RandLANet(Architecture((16, 32), (4, 2), patch=patch))
    expected = wood_probability(network, tree[:3000], QUALITY, 2, TORCH)
    with torch.device("meta"):  # anything made there has no values, and mixes with nothing
        assert (wood_probability(network, tree[:3000], QUALITY, 2, TORCH) == expected).all()


def test_leaf_wood_stays_within_its_memory(tree):
    network = to_torch_network(load_leaf_wood_model(None))
    peak = peak_bytes(lambda: wood_probability(network, tree, QUALITY, backend=TORCH))
    assert BUDGET / 2 < peak < BUDGET + POINT_BYTES * len(tree)


def test_bionet_agrees_and_stays_within_its_memory(device):
    network = bionet_storage.to_network(load_model_file(BUNDLED / "biomass.safetensors", "biomass"))
    points = np.random.default_rng(0).random((90_000, 3), np.float32) * np.float32([15, 15, 0.8])
    plots = [cut_windows(points, np.array([15.0, 15.0]), 1.0, 256, 16)]
    assert BUDGET / 4 < peak_bytes(lambda: describe_windows(network, plots, TORCH)) < BUDGET
    [usual], [ours] = (
        describe_windows(network, plots),
        describe_windows(network.to(device), plots, TORCH),
    )
    np.testing.assert_allclose(ours[:, 0], usual[:, 0], rtol=5e-3)


def test_training_learns_on_the_device(device, tree):
    torch.manual_seed(0)
    bare = np.random.default_rng(0).normal(size=(20_000, 3)) * [0.003, 0.003, 2]
    clouds = [
        labelled_cloud(xyz, np.full(len(xyz), label, np.uint8), COMPACT)
        for label, xyz in enumerate([tree, bare])
    ]
    network, losses = RandLANet(COMPACT).to(device), []
    training.train(network, clouds, training.Recipe(30), lambda _, loss: losses.append(loss))
    assert np.mean(losses[-5:]) < 0.7 * np.mean(losses[:5])
