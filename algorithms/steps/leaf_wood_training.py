"""The work of `trainleafwood`."""

import copy
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch

from ... import PhytomassError
from ...lidar.common import log
from ...models.device import announce_device, choose_device
from ...models.randlanet.architecture import PAPER, Architecture
from ...models.randlanet.inference import wood_probability
from ...models.randlanet.network import RandLANet
from ...models.randlanet.patches import LabelledCloud, thinned
from ...models.randlanet.scores import confusion_matrix, scores
from ...models.randlanet.storage import load_leaf_wood_model, to_model_file, to_network
from ...models.randlanet.training import Recipe, paper_recipe, train
from ..base import Results, Run
from ..trainleafwood import TrainLeafWood
from .labels import labelled_trees
from .report import ACCENT, Report, new_figure

Trees = list[tuple[str, LabelledCloud]]
CHECKS = 10  # of the held-out trees, during training
PAPER_EPOCHS = 100


def train_leaf_wood(job: TrainLeafWood, run: Run) -> Results:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(job.seed)
        return _train(job, run)


def _train(job: TrainLeafWood, run: Run) -> Results:
    scratch = job.model is None and job.start != "bundled"
    start = None if scratch else load_leaf_wood_model(job.model)
    network = (
        to_network(start) if start else RandLANet(PAPER if job.start == "paper" else Architecture())
    )
    announce_device("RandLA-Net", job.device)
    network.to(choose_device(job.device))
    architecture = network.architecture
    training, held_out = _split(job, run)
    clouds = [
        thinned(cloud, architecture.grid / (1 if architecture.patch else 2))
        for _, cloud in training
    ]
    for label, name in enumerate(("leaf", "wood")):
        if not any((cloud.labels == label).any() for cloud in clouds):
            raise PhytomassError(
                f"The training trees have no {name} points, so the model would forget {name}."
            )
    if architecture.patch:
        recipe = paper_recipe(
            clouds, job.steps or PAPER_EPOCHS * len(clouds), architecture.patch, job.seed
        )
    elif scratch:
        recipe = Recipe(job.steps or 4000, seed=job.seed)
    else:
        recipe = Recipe(job.steps or 1000, learning_rate=1.5e-3, seed=job.seed)
    losses: list[float] = []
    checks = {0: _score(network, held_out)}
    best = (-1.0, 0, network.state_dict())

    def after_step(step: int, loss: float) -> None:
        nonlocal best
        losses.append(loss)
        if held_out and step * CHECKS // recipe.steps > (step - 1) * CHECKS // recipe.steps:
            checks[step] = _score(network, held_out)
            log.info(
                "Step %d of %d: held-out mIoU %.1f.", step, recipe.steps, np.mean(checks[step])
            )
            if np.mean(checks[step]) > best[0]:
                best = (float(np.mean(checks[step])), step, copy.deepcopy(network.state_dict()))
        run.progress(0.05 + 0.93 * step / recipe.steps)

    train(network, clouds, recipe, after_step)
    kept = recipe.steps
    if architecture.patch and held_out:  # the paper keeps the weights that validate best
        _, kept, weights = best
        network.load_state_dict(weights)
    names = [name for name, _ in held_out]
    about = {
        "provenance": run.provenance
        | {
            "trees": [name for name, _ in training],
            "from": start and start.checksum,
            **asdict(recipe),
        },
        "scores": {"held_out_miou": dict(zip(names, checks.get(kept, []), strict=True))},
    }
    model = to_model_file(network, about)
    model.save(job.output)
    if job.report:
        _report(len(training), names, checks, kept, losses, bool(architecture.patch)).save(
            job.report, model.checksum
        )
    return (
        {"miou_before": float(np.mean(checks[0])), "miou_after": float(np.mean(checks[kept]))}
        if held_out
        else {}
    )


def _split(job: TrainLeafWood, run: Run) -> tuple[Trees, Trees]:
    def read(source: Path) -> Trees:
        trees = labelled_trees(job, run.part(0, 0.05), source)
        return [
            (tree.name, LabelledCloud(tree.xyz.astype(np.float32), tree.labels)) for tree in trees
        ]

    trees = read(job.input)
    if job.validation:
        return trees, read(job.validation)
    count = min(int(np.ceil(job.hold_out * len(trees))), len(trees) - 1)
    if not count:
        log.warning("No tree is held out, so the new model has no score.")
    held = set(np.random.default_rng(job.seed).permutation(len(trees))[:count].tolist())
    return [t for i, t in enumerate(trees) if i not in held], [
        t for i, t in enumerate(trees) if i in held
    ]


def _score(network: RandLANet, trees: Trees) -> list[float]:
    matrices = (
        confusion_matrix(c.labels, wood_probability(network, c.xyz.astype(float)) >= 0.5)
        for _, c in trees
    )
    return [scores(matrix)["miou"] or 0.0 for matrix in matrices]


def _report(
    trained: int,
    names: list[str],
    checks: dict[int, list[float]],
    kept: int,
    losses: list[float],
    tuned: bool,
) -> Report:
    report = Report("Leaf-wood training")
    report.paragraph(
        f"Trained on {trained} trees, with {len(names)} held out. The weights of step {kept} were "
        "saved"
        + (
            ", as the best on the held-out trees, so these are development scores."
            if tuned and names
            else "."
        )
    )
    if names:
        before, after = checks[0], checks[kept]
        rows = [*zip(names, before, after, strict=True), ("Mean", np.mean(before), np.mean(after))]
        report.table(["Held-out tree", "mIoU before", "mIoU after"], rows)
    figure, window = new_figure(10, 3.5), max(len(losses) // 50, 1)
    left, right = figure.subplots(1, 2)
    left.plot(
        np.arange(window, len(losses) + 1),
        np.convolve(losses, np.ones(window) / window, "valid"),
        color=ACCENT,
    )
    left.set(xlabel="Step", ylabel="Training loss")
    if names:
        right.plot(list(checks), [np.mean(each) for each in checks.values()], "o-", color=ACCENT)
    right.set(xlabel="Step", ylabel="Held-out mIoU", visible=bool(names))
    report.picture(figure, "Training curves")
    return report
