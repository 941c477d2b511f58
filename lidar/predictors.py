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


def further_predictors(canopy: Canopy, scale: Scale, gaps: float) -> dict[str, float]:
    """Those of PREDICTORS that are not traits."""
    surface = np.sort(canopy_surface(canopy.plot, scale.pixel)).astype(float)
    depth = -np.log(gaps + 0.002)  # Beer's law: in proportion to the leaf area
    percentiles = canopy.percentiles(*_PERCENTS).clip(0)
    indices = [
        voxel_index(canopy.plot, scale.voxel * factor, scale.cutoff) for factor in _VOXEL_FACTORS
    ]
    values = {
        **dict(zip(VOXEL_INDICES[1:], indices, strict=True)),
        **dict(
            zip(
                PROFILE_INDICES[1:],
                profile_index(canopy.heights, scale, np.array(_EXTINCTIONS)),
                strict=True,
            )
        ),
        **{f"h_p{percent}": height for percent, height in zip(_PERCENTS, percentiles, strict=True)},
        **{
            f"top_p{percent}": surface[percent * (len(surface) - 1) // 100]
            for percent in _SURFACE_PERCENTS
        },
        # A tree's mass grows faster than its height, so the tallest crowns count for more.
        "top_squared": np.mean(surface * surface),
        "top_cubed": np.mean(surface * surface * surface),
        "depth": depth,
        "depth_by_height": depth * percentiles[2],
    }
    return {name: float(value) for name, value in values.items()}
