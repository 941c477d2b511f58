"""Train RandLA-Net on labelled trees, and score it on those that were held out."""

import copy
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch

from ..compute.progress import Progress
from ..messages import PhytomassError, log
from ..models.device import announce_device, choose_device
from ..models.files import ModelFile
from ..models.randlanet.architecture import COMPACT, PAPER, Architecture
from ..models.randlanet.patches import LabelledCloud, labelled_cloud
from ..models.randlanet.storage import load_leaf_wood_model, to_model_file, to_torch_network
from ..models.randlanet.torch_network import RandLANet
from ..models.randlanet.training import Recipe, paper_recipe, train
from .classifier import Classifier, already_loaded
from .labels import LabelledTree
from .scoring import predicted_labels, score_tree

CHECKS = 10  # of the held-out trees, during training
PAPER_EPOCHS = 100


@dataclass(frozen=True)
class Plan:
    model: Path | ModelFile | None  # to start from
    start: str  # without a model: "bundled", or random weights in the "compact" or "paper" preset
    steps: int | None
    seed: int
    device: str


@dataclass(frozen=True)
class Trained:
    model: ModelFile
    tree_count: int  # trained on
    before: list[tuple[str, float]]  # each held-out tree's name and mIoU
    after: list[tuple[str, float]]
    curve: dict[int, float]  # their mean by step, from one pass
    losses: list[float]
    kept_step: int
    is_tuned: bool  # the held-out trees chose that step


def hold_out(
    trees: Sequence[LabelledTree], share: float, seed: int
) -> tuple[list[LabelledTree], list[LabelledTree]]:
    """The trees to train on, and those held out."""
    count = min(int(np.ceil(share * len(trees))), len(trees) - 1)
    if not count:
        log.warning("No tree is held out, so the new model has no score.")
    held = np.sort(np.random.default_rng(seed).permutation(len(trees))[:count]).tolist()
    return [tree for row, tree in enumerate(trees) if row not in held], [trees[row] for row in held]


def train_leaf_wood(
    trees: Sequence[LabelledTree],
    held_out: Sequence[LabelledTree],
    plan: Plan,
    provenance: dict[str, str],
    progress: Progress,
) -> Trained:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(plan.seed)
        start = load_leaf_wood_model(plan.model) if plan.model or plan.start == "bundled" else None
        preset = PAPER if plan.start == "paper" else COMPACT
        network = to_torch_network(start) if start else RandLANet(preset)
        announce_device("RandLA-Net", plan.device)
        network.to(choose_device(plan.device))
        clouds = _training_clouds(trees, network.architecture)
        recipe = _recipe(plan, clouds, network.architecture, from_scratch=start is None)
        is_tuned = bool(network.architecture.patch and held_out)  # as in the paper
        before, best_weights = _mious(network, held_out, plan.device), network.state_dict()
        curve, losses = dict[int, float](), list[float]()

        def after_step(step: int, loss: float) -> None:
            nonlocal best_weights
            losses.append(loss)
            if held_out and step * CHECKS // recipe.steps > (step - 1) * CHECKS // recipe.steps:
                mean = np.mean([miou for _, miou in _mious(network, held_out, plan.device, 1)])
                log.info("Step %d of %d: held-out mIoU %.1f.", step, recipe.steps, mean)
                if mean > max(curve.values(), default=-1):
                    best_weights = copy.deepcopy(network.state_dict())
                curve[step] = float(mean)
            progress(step / recipe.steps)

        train(network, clouds, recipe, after_step)
        if is_tuned:
            network.load_state_dict(best_weights)
        after = _mious(network, held_out, plan.device)
    history = {"trees": [tree.name for tree in trees], "from": start and start.checksum}
    about = {
        "provenance": provenance | history | asdict(recipe),
        "scores": {"held_out_miou": dict(after)},
    }
    kept = max(curve, key=curve.__getitem__) if is_tuned else recipe.steps
    model = to_model_file(network, about)
    return Trained(model, len(trees), before, after, curve, losses, kept, is_tuned)


def _training_clouds(trees: Sequence[LabelledTree], sizes: Architecture) -> list[LabelledCloud]:
    clouds = [labelled_cloud(tree.xyz, tree.labels, sizes) for tree in trees]
    for label, name in enumerate(("leaf", "wood")):
        if not any((cloud.labels == label).any() for cloud in clouds):
            raise PhytomassError(
                f"The training trees have no {name} points, so the model would forget {name}."
            )
    return clouds


def _recipe(
    plan: Plan, clouds: list[LabelledCloud], sizes: Architecture, *, from_scratch: bool
) -> Recipe:
    if sizes.patch:
        steps = plan.steps or PAPER_EPOCHS * len(clouds)
        return paper_recipe(clouds, steps, sizes.patch, plan.seed)
    if from_scratch:
        return Recipe(plan.steps or 4000, seed=plan.seed)
    return Recipe(plan.steps or 1000, learning_rate=1.5e-3, settle_at=0, seed=plan.seed)


def _mious(
    network: RandLANet, trees: Sequence[LabelledTree], device: str, passes: int | None = None
) -> list[tuple[str, float]]:
    classifier = Classifier(already_loaded(to_model_file(network, {})), device, passes, quiet=True)
    with torch.random.fork_rng(devices=[]):  # a GPU's network draws numbers that training needs
        return [(t.name, score_tree(t, predicted_labels(classifier, t)).miou) for t in trees]
