import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from phytomass.models.device import KERNELS, Backend
from phytomass.models.randlanet.architecture import COMPACT, PAPER, Architecture
from phytomass.models.randlanet.attention import attend
from phytomass.models.randlanet.inference import Predictor
from phytomass.models.randlanet.pyramid import as_patch, build_levels
from phytomass.models.randlanet.scan_quality import ScanQuality
from phytomass.models.randlanet.storage import to_cpu_network, to_model_file
from phytomass.models.randlanet.thinning import thin
from phytomass.models.randlanet.torch_network import RandLANet
from phytomass.models.randlanet.training import lovasz
from phytomass.trees.scoring import confusion_matrix, scores

seeds = st.integers(0, 1000)


def cloud(seed, count):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(count, 3)) * rng.uniform(0.01, 2, 3)


def levels_of(xyz):
    return list(build_levels(thin(xyz, 0.02), COMPACT, 0.01))


@given(seeds, st.integers(1, 1500))
def test_neighbours_and_parents_match_brute_force(seed, count):
    for level in levels_of(cloud(seed, count)):
        xyz, neighbours = level.frames[:, :3], level.neighbours
        distances, known = cdist(xyz, xyz), min(len(xyz), 16)
        found = np.take_along_axis(distances, neighbours[:, :known], axis=1)
        np.testing.assert_allclose(found, np.sort(distances)[:, :known], atol=1e-5)
        to_kept = distances[:, level.kept]
        np.testing.assert_allclose(
            to_kept[np.arange(len(xyz)), level.parent], to_kept.min(axis=1), atol=1e-5
        )


@given(seeds)
def test_thinning_ignores_order_and_keeps_each_point_near_its_voxel(seed):
    xyz = cloud(seed, 2000) / 10
    order = np.random.default_rng(seed).permutation(len(xyz))
    first, second = thin(xyz, 0.02), thin(xyz[order], 0.02)
    assert (first.of_point[order] == second.of_point).all()
    assert (first.random_keys == second.random_keys).all()
    assert np.ptp(first.centres[first.of_point] - xyz, axis=0).max() < 0.042


def test_shape_features_match_numpy():
    level = levels_of(cloud(1, 3000))[0]
    around = level.frames[:, :3].astype(float)[level.neighbours]
    centred = around - around.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred / 16)
    total = values.sum(axis=1, keepdims=True)
    offset = np.linalg.norm(around.mean(axis=1) - around[:, 0], axis=1, keepdims=True)
    expected = np.c_[
        np.sqrt(values / total)[:, ::-1],
        np.abs(vectors[:, 2, ::-1]),
        np.log(total) / 2,
        offset / np.sqrt(total),
    ]
    np.testing.assert_allclose(level.features[:, :8], expected, atol=2e-3)


@pytest.mark.parametrize("half", [8, 24, 32])
def test_fused_attention_and_its_gradients_match_torch(half):
    torch.manual_seed(0)
    level = levels_of(cloud(2, 700))[0]
    shapes = (len(level.frames), half), (12, half), (2 * half, 2 * half)
    inputs = [torch.randn(shape).mul(0.5).requires_grad_() for shape in shapes]
    results = []
    for backend in (KERNELS, Backend(False, 2**30)):
        pooled = attend(*inputs, level.to("cpu", backend), slice(100, 600))
        results.append([pooled, *torch.autograd.grad(pooled.square().sum(), inputs)])
    for fused, plain in zip(*results, strict=True):
        assert (fused - plain).abs().max() < 1e-4 * plain.abs().max()


@pytest.mark.parametrize("architecture", [COMPACT, PAPER], ids=["compact", "paper"])
def test_blocks_with_folded_norms_equal_the_plain_network(architecture):
    torch.manual_seed(0)
    voxels = thin(cloud(3, 9000) * 3, 0.02)
    if architecture.patch:
        voxels = as_patch(voxels, np.arange(len(voxels.codes)), 9216, np.random.default_rng(0))
    levels, network = list(build_levels(voxels, architecture, 0.01)), RandLANet(architecture)
    tensors = [level.to("cpu", Backend(False, 2**24)) for level in levels]
    with torch.no_grad():
        network.logits(tensors)  # gives the norms some statistics
        blocked = network.eval().logits(tensors)
        kernels = torch.from_numpy(to_cpu_network(to_model_file(network, {})).logits(levels))
        network.train()
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm1d):
                module.eval()
        network.dropout = lambda x: x
        for each in (blocked, kernels):
            torch.testing.assert_close(each, network.logits(tensors), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("change", ["missing", "narrow", "extra"])
def test_weights_that_do_not_fit_never_reach_the_kernels(change):
    model = to_model_file(RandLANet(COMPACT), {})
    arrays, name = dict(model.arrays), "encoder.1.pool2.scorer"
    scorer = arrays.pop(name)
    arrays |= {"missing": {}, "narrow": {name: scorer[:16]}, "extra": {name: scorer, "x": scorer}}[
        change
    ]
    with pytest.raises(ValueError, match="do not fit"):
        to_cpu_network(replace(model, arrays=arrays))


def test_the_cpu_classes_points_without_torch():
    code = (
        "import sys, numpy, phytomass;"
        "xyz = numpy.random.default_rng(0).normal(size=(2000, 3));"
        "wood = phytomass.leafwood(input=xyz, units='m', device=sys.argv[1])['output'].wood;"
        "print(len(wood), 'torch' in sys.modules)"
    )
    device = "cpu" if torch.cuda.is_available() else "auto"
    printed = subprocess.check_output([sys.executable, "-c", code, device], text=True)
    assert printed.split() == ["2000", "False"]


def test_the_papers_sampler_reaches_every_point():
    small = Architecture((16, 32), (4, 2), stem=3, patch=1024)
    predictor = Predictor(to_cpu_network(to_model_file(RandLANet(small), {})))
    probability = predictor.wood_probability(cloud(4, 6000) * 3, ScanQuality(0.01, 3))
    assert ((probability > 0) & (probability < 1)).all()


def test_scores_reproduce_the_papers_table_4_from_its_table_3():
    result = scores(np.array([[7378, 346], [174, 2101]]))
    assert [
        round(result[name], 1) for name in ("miou", "accuracy", "wood_iou", "wood_precision")
    ] == [86.8, 94.8, 80.2, 85.9]


def test_unlabelled_points_are_not_scored():
    assert confusion_matrix(np.array([0, 1, 1, 255]), np.array([1, 1, 0, 1])).tolist() == [
        [0, 1],
        [1, 1],
    ]


def test_lovasz_of_hard_errors_is_one_less_iou():
    errors, member = torch.tensor([1.0, 1, 0, 0, 0]), torch.tensor([1.0, 0, 1, 1, 0])
    assert lovasz(errors, member) == pytest.approx(1 - 2 / 4)
