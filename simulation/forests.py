"""Forest and scrub of known mass under an airborne scanner. Crowns are solids that thin the beams."""

from dataclasses import dataclass, replace

import numpy as np

from .crop_trials import HIDDEN_POINTS, ScannedWindow
from .surfaces import Array


@dataclass(frozen=True)
class Forest:
    """Lengths are metres."""

    height: float  # of its larger trees
    evenness: float  # from 0, for all ages, to 1 for a plantation
    closure: float  # crown area for each unit of ground
    slenderness: float  # height over diameter, of a tree of 20 m
    crown_width: float  # over the stem's diameter
    crown_depth: float  # as a share of the height
    pointedness: float  # from 0, for a dome, to 1 for a cone
    foliage: float  # the share of the beams that a metre of crown stops
    gaps: float  # the share of the ground that has been cleared
    wood_density: float = 1.0


@dataclass(frozen=True)
class Flight:
    density: float  # pulses on a square metre
    further_returns: float  # the chance that a pulse goes on after one
    terrain_error: float


def forest_trials(rng: np.random.Generator, plots: int) -> list[list[ScannedWindow]]:
    """The plots of one inventory. Each window is about half as wide as the forest is tall.

    Lengths, and masses in Mg/ha, are divided by that width, so one network serves forest and scrub.
    """
    draw, height = rng.uniform, rng.uniform(12, 45)
    forest = Forest(
        height=height,
        evenness=draw(0, 1) ** 2,
        closure=draw(0.6, 2.0),
        slenderness=draw(55, 110),
        crown_width=draw(12, 28),
        crown_depth=draw(0.25, 0.6),
        pointedness=draw(0, 1) ** 2,
        foliage=0.1 * 6 ** draw(0, 1),
        gaps=draw(0, 0.4),
    )
    spreads = {"height": 0.25, "closure": 0.25, "slenderness": 0.08, "crown_width": 0.1}
    spreads |= {"crown_depth": 0.15, "foliage": 0.3, "gaps": 0.8, "wood_density": 0.08}
    spreads = {name: spread * draw(0.3, 1.5) for name, spread in spreads.items()}
    side = height * draw(0.4, 0.75)
    # An inventory often spans several surveys.
    usual, variety = 1.5 * 12 ** draw(0, 1), draw(0, 0.7)
    flights = [
        Flight(min(usual * rng.lognormal(0, variety), 6000 / side**2), draw(0, 0.8), draw(0, 0.4))
        for _ in range(rng.choice([1, 1, 3, 6]))
    ]
    windows = []
    for number in range(plots):
        factors = {name: rng.lognormal(-sd * sd, sd) for name, sd in spreads.items()}
        factors["height"] = min(factors["height"], 1.5)
        stand = replace(forest, **{name: getattr(forest, name) * factors[name] for name in factors})
        window = _scan(stand, flights[number % len(flights)], side * draw(0.8, 1.2, 2), rng)
        windows.append(ScannedWindow(*(part / side for part in vars(window).values())))
    return [windows]


def _trees(forest: Forest, size: Array, rng: np.random.Generator) -> tuple[Array, ...]:
    """The place, height, crown radius and mass in kg of each tree in and around a window."""
    reach, count = size + 0.5 * forest.height, 4000
    youngest = 0.15 + 0.65 * forest.evenness
    heights = forest.height * youngest ** (rng.random(count) ** 0.4) * rng.lognormal(0, 0.13, count)
    diameters = 20 / forest.slenderness * (heights / 20) ** 1.5 * rng.lognormal(0, 0.18, count)
    radii = forest.crown_width * 0.13 * (diameters / 0.25) ** 0.7 * rng.lognormal(0, 0.15, count)
    kept = np.cumsum(np.pi * radii**2) < forest.closure * reach.prod()
    places = rng.uniform(-0.5, 0.5, (count, 2)) * reach
    waves = np.sin(places @ rng.normal(0, 3 / forest.height, (2, 3)) + rng.uniform(0, 7, 3))
    kept &= waves.sum(axis=1) > 3.4 * min(forest.gaps, 0.8) - 2.2
    kept[0] = True
    # The pantropical equation of Chave et al. 2014.
    masses = 0.0673 * (6000 * forest.wood_density * diameters**2 * heights) ** 0.976
    return places[kept], heights[kept], radii[kept], masses[kept]


def _scan(forest: Forest, flight: Flight, size: Array, rng: np.random.Generator) -> ScannedWindow:
    places, heights, radii, masses = _trees(forest, size, rng)
    xy = rng.uniform(-0.5, 0.5, (int(flight.density * size.prod()) + 40, 2)) * size
    offsets = (xy @ [1, 1j]).astype(np.complex64)[:, None] - (places @ [1, 1j]).astype(np.complex64)
    pulses, trees = np.nonzero(np.abs(offsets) < radii)
    outward = np.abs(offsets[pulses, trees]) / radii[trees]
    fall = forest.pointedness * outward + (1 - forest.pointedness) * 0.6 * outward**3
    depths = heights[trees] * min(forest.crown_depth, 0.9)
    into = rng.exponential(1 / forest.foliage, len(trees))
    z = heights[trees] - fall * depths - into
    hit = into < depths * (1 - fall)
    # A tree's mass lies where its crown does, as it does on average in a plot of many windows.
    kilograms = (masses / (np.pi * radii**2))[trees].sum() / len(xy)
    hidden: Array = np.c_[xy[pulses], heights[trees] * rng.random(len(trees)) ** 0.7]
    hidden = np.r_[hidden, np.zeros((1, 3))][rng.choice(len(hidden) + 1, HIDDEN_POINTS)]
    floor = rng.exponential(0.05 * forest.height, len(xy)) * (rng.random(len(xy)) < rng.random())
    pulses, z = np.r_[pulses[hit], np.arange(len(xy))], np.r_[z[hit], floor]
    order = np.lexsort([-z, pulses])
    ranks = np.arange(len(order)) - np.searchsorted(pulses[order], pulses[order])
    returns = rng.geometric(1 - flight.further_returns, len(xy))
    seen = order[ranks < returns[pulses[order]]]
    z = z[seen] + rng.normal(0, 0.1, len(seen)) + rng.normal(0, flight.terrain_error)
    return ScannedWindow(np.c_[xy[pulses[seen]] + size / 2, z], size, 10 * kilograms, hidden)
