"""What each of BioNet's modules is worth: train it again without that one, and score it after 40 cuts."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from simulated_trials import cuts_of, measured, members, trials
from timing import WORK

from phytomass.models.bionet.architecture import COMPACT
from phytomass.models.bionet.storage import to_network
from phytomass.models.bionet.training import earth_movers_distance
from phytomass.models.files import BUNDLED, load_model_file
from phytomass.tools import train_bionet

VARIANTS = {
    "Every module": COMPACT,
    "No completion": replace(COMPACT, completion=False),
    "No reference plant": replace(COMPACT, regularization=False),
    "No projection": replace(COMPACT, projection=False),
    "Concatenation for attention": replace(COMPACT, fusion="concatenate"),
}


def weights(name: str, work: Path) -> Path:
    if VARIANTS[name] == COMPACT:
        return BUNDLED / "biomass.safetensors"
    path = WORK / f"ablation_{name}.safetensors"
    if not path.exists():
        train_bionet.trained("crop", VARIANTS[name], work).save(path)
    return path


def error(model: Path, seed: int) -> float:
    """As a share of the better ridge's, over all the simulated trials."""
    rng, shares = np.random.default_rng(seed), []
    for _, (plots, truth) in trials(seed):
        rows, errors = measured(plots, load_model_file(model, "biomass")), []
        for weighed, cut, rest in (cuts_of(truth, rng) for _ in range(10)):
            errors.append(
                [np.abs(p - truth)[rest].mean() for p in members(rows, weighed, cut).values()]
            )
        _, *ridges, bionet = np.mean(errors, axis=0)
        shares.append(bionet / min(ridges))
    return float(np.mean(shares))


@torch.no_grad()
def completion(work: Path) -> None:
    """On trials that pre-training never drew. The template pools hidden points at equal heights."""
    network = to_network(load_model_file(BUNDLED / "biomass.safetensors", "biomass"))
    unseen = [
        e for seed in range(10**6, 10**6 + 12) for e in train_bionet.episodes("crop", seed, work)
    ]
    points, images, hidden = (
        torch.tensor(np.concatenate([vars(each)[name][:4] for each in unseen])).float()
        for name in ("points", "images", "hidden")
    )
    stretch = torch.nn.functional.pad(
        points[:, -16:, 2].mean(dim=1, keepdim=True), (2, 0), value=1
    )[:, None]
    # The best template there is for these very canopies.
    template = (hidden / stretch)[0].clone().requires_grad_()
    optimiser = torch.optim.Adam([template], 0.01)
    with torch.enable_grad():
        for rows in np.random.default_rng(0).integers(len(points), size=(400, 8)):
            optimiser.zero_grad()
            earth_movers_distance(template * stretch[rows], hidden[rows]).backward()
            optimiser.step()
    guesses = {"template": template * stretch, "completion": network(points[:, ::2], images).added}
    for name, guess in guesses.items():
        print(
            f"EMD from the hidden surfaces to the {name}: {100 * earth_movers_distance(guess, hidden):.1f} cm"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=train_bionet.WORK)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    print("| Network | Error, as a share of the better ridge's |\n|---|---|")
    for name in VARIANTS:
        print(
            f"| {name} | {error(weights(name, arguments.work), arguments.seed):.3f} |", flush=True
        )
    completion(arguments.work)


if __name__ == "__main__":
    main()
