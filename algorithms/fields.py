"""The fields of our layers: alias, unit and meaning. QGIS and the reference page both read this."""

FIELDS = {
    "status": ("Status", "", "`ok`, or why the row has NULL."),
    "n_points": (
        "Points",
        "",
        "All the points inside, those on the boundary and in noise classes too.",
    ),
    "area": ("Area", "m²", "After BUFFER. Without PLOTS, that of the points' convex hull."),
    "density": ("Point density", "1/m²", "`n_points` over `area`."),
    "coverage": (
        "Share scanned",
        "",
        "Of up to about 100 cells over the plot, the share that hold a point.",
    ),
    "h_mean": ("Mean height", "m", "Of all returns, the soil's too; as are the next six."),
    "h_sd": ("Standard deviation of height", "m", ""),
    "h_p25": ("Height, 25th percentile", "m", ""),
    "h_p50": ("Median height", "m", ""),
    "h_p75": ("Height, 75th percentile", "m", ""),
    "h_p95": ("Height, 95th percentile", "m", "The usual canopy height of a crop."),
    "h_max": ("Greatest height", "m", "Without strays."),
    "h_canopy": (
        "Mean canopy height",
        "m",
        "The mean top of the scanned pixels: 5 cm for crops, 1 m for trees.",
    ),
    "rugosity": ("Rugosity", "m", "The standard deviation of those tops."),
    "cover": ("Canopy cover", "", "The share of those tops above CUTOFF."),
    "gaps": ("Gap fraction", "", "The share of returns at or below CUTOFF."),
    "volume": ("Canopy volume", "m³", "`h_canopy` times `area`."),
    "vox_3dvi": (
        "3D voxel index",
        "",
        "Occupied voxels above CUTOFF, over scanned columns of voxels.",
    ),
    "prof_3dpi": (
        "3D profile index",
        "",
        "Σ (pᵢ/p)·exp(k·p_above/p) over layers above CUTOFF: 1 cm, or 50 cm for trees.",
    ),
    "voxel": ("Voxel size", "m", "The one that `vox_3dvi` used."),
    "soil_dist": (
        "Distance to seen soil",
        "m",
        "From the plot's farthest point. NULL where the terrain is taken on trust, or none is seen.",
    ),
    "h_error": (
        "Height error",
        "m",
        "The estimated standard error of the terrain under the plot, and so of its heights.",
    ),
    "agb": ("Biomass", "UNIT", "Above ground, as it was measured in training."),
    "agb_lo": ("Biomass, low", "UNIT", "Nine cuts in ten should weigh between this and `agb_hi`."),
    "agb_hi": ("Biomass, high", "UNIT", ""),
    "agb_unit": ("Unit of biomass", "", "The UNIT of training."),
    "agb_rel": (
        "Biomass index",
        "index",
        "100 is a simulated dense wheat crop at flowering. NULL for trees, and with a model that "
        "lacks the bundled network.",
    ),
    "cut_rank": ("Order of cutting", "", "1 is the most useful."),
    "height": ("Tree height", "m", "Above the ground at its foot, or else its lowest point."),
    "dbh": (
        "Stem diameter at 1.3 m",
        "m",
        "Of a circle through the wood points; NULL where none fits.",
    ),
    "wood_share": ("Wood's share of the points", "", "Of points, not of mass."),
    "crown_area": ("Crown area", "m²", "Of the convex hull."),
}
