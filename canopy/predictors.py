"""More measures of a canopy, which the classical biomass models choose among."""

import numpy as np

from .traits import Canopy, Scale, canopy_surface, profile_index, voxel_index

_PERCENTS = (5, 10, 90, 99)
_SURFACE_PERCENTS = (10, 50, 90)
_VOXEL_FACTORS = (0.15, 0.3, 0.6, 2.0)
_EXTINCTIONS = (-1, 0, 2, 3, 4)

HEIGHTS = ("h_canopy", "h_mean", "h_p95")
VOXEL_INDICES = ("vox_3dvi", *(f"3dvi_x{factor:g}" for factor in _VOXEL_FACTORS))
PROFILE_INDICES = ("prof_3dpi", *(f"3dpi_k{k}" for k in _EXTINCTIONS))
PREDICTORS = (
    *HEIGHTS,
    *VOXEL_INDICES,
    *PROFILE_INDICES,
    "h_sd",
    "h_p25",
    "h_p50",
    "h_p75",
    "h_max",
    "rugosity",
    "cover",
    "gaps",
    *(f"h_p{percent}" for percent in _PERCENTS),
    *(f"top_p{percent}" for percent in _SURFACE_PERCENTS),
    "top_squared",
    "top_cubed",
    "depth",
    "depth_by_height",
)
_UNDER_CANOPY = {*VOXEL_INDICES, *PROFILE_INDICES, "gaps", "depth", "depth_by_height"}


def predictors_for(is_surface: bool | None) -> tuple[str, ...]:
    """A surface model has no returns from under the canopy."""
    return tuple(name for name in PREDICTORS if not (is_surface and name in _UNDER_CANOPY))


def further_predictors(canopy: Canopy, scale: Scale, traits: dict[str, float]) -> dict[str, float]:
    """Those of the plot's predictors that are not among its `traits`."""
    surface = np.sort(canopy_surface(canopy.plot, scale.pixel)).astype(float)
    percentiles = [max(canopy.percentile(percent), 0) for percent in _PERCENTS]
    values = {
        **{f"h_p{percent}": height for percent, height in zip(_PERCENTS, percentiles, strict=True)},
        **{
            f"top_p{percent}": surface[percent * (len(surface) - 1) // 100]
            for percent in _SURFACE_PERCENTS
        },
        # A tree's mass grows faster than its height, so the tallest crowns count for more.
        "top_squared": np.mean(surface * surface),
        "top_cubed": np.mean(surface * surface * surface),
    }
    if not canopy.plot.is_surface:
        depth = -np.log(traits["gaps"] + 0.002)  # Beer's law: in proportion to the leaf area
        profiles = [
            profile_index(canopy.heights, scale.cutoff, scale.layer, float(k)) for k in _EXTINCTIONS
        ]
        values |= {"depth": depth, "depth_by_height": depth * percentiles[2]}
        values |= dict(zip(PROFILE_INDICES[1:], profiles, strict=True))
        for name, factor in zip(VOXEL_INDICES[1:], _VOXEL_FACTORS, strict=True):
            values[name] = voxel_index(canopy.plot, scale.voxel * factor, scale.cutoff)
    return {name: float(value) for name, value in values.items()}
