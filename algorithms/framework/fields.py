"""The fields of our layers: alias, unit and meaning. QGIS and the reference page both read this."""

FIELDS = {
    "status": ("Status", "", "`ok`, or the reason why the plot has no values."),
    "n_points": (
        "Points",
        "",
        "The number of points in the plot, including those on its boundary and those classed as "
        "noise.",
    ),
    "area": (
        "Area",
        "m²",
        "The plot's area after BUFFER. Without PLOTS, it is the area of the points' convex hull.",
    ),
    "density": ("Point density", "1/m²", "`n_points` divided by `area`."),
    "coverage": (
        "Share scanned",
        "",
        "The plot is divided into up to about 100 cells. This is the share of them that hold a "
        "point.",
    ),
    "h_mean": ("Mean height", "m", "Mean height of all returns, including those from the soil."),
    "h_sd": (
        "Standard deviation of height",
        "m",
        "Standard deviation of the heights of all returns.",
    ),
    "h_p25": ("Height, 25th percentile", "m", "A quarter of all returns are lower than this."),
    "h_p50": ("Median height", "m", "Half of all returns are lower than this."),
    "h_p75": ("Height, 75th percentile", "m", "Three quarters of all returns are lower than this."),
    "h_p95": (
        "Height, 95th percentile",
        "m",
        "95% of all returns are lower than this. It is the usual measure of a crop's height.",
    ),
    "h_max": (
        "Greatest height",
        "m",
        "Height of the highest return, leaving out strays such as birds.",
    ),
    "h_canopy": (
        "Mean canopy height",
        "m",
        "Mean of the highest return in each scanned pixel. Pixels are 5 cm for crops and 1 m for "
        "forest.",
    ),
    "rugosity": (
        "Rugosity",
        "m",
        "Standard deviation of the highest return in each scanned pixel.",
    ),
    "cover": (
        "Canopy cover",
        "",
        "Share of the scanned pixels whose highest return is above CUTOFF.",
    ),
    "gaps": ("Gap fraction", "", "The share of returns at or below CUTOFF."),
    "volume": ("Canopy volume", "m³", "`h_canopy` times `area`."),
    "vox_3dvi": (
        "3D voxel index",
        "",
        "Number of occupied voxels above CUTOFF, divided by the number of scanned columns of "
        "voxels.",
    ),
    "prof_3dpi": (
        "3D profile index",
        "",
        "Σ (pᵢ/p)·exp(k·p_above/p), where pᵢ of the p returns are in layer i and p_above are "
        "higher. Layers start at CUTOFF, and are 1 cm thick for crops and 50 cm for forest.",
    ),
    "voxel": ("Voxel size", "m", "The size of voxel that `vox_3dvi` used."),
    "soil_dist": (
        "Distance to seen soil",
        "m",
        "Distance from the plot's farthest point to bare soil that the scan shows. It is NULL if "
        "none is seen, or if the terrain was not checked.",
    ),
    "h_error": (
        "Height error",
        "m",
        "The estimated standard error of the terrain under the plot, and so of its heights.",
    ),
    "agb": ("Biomass", "UNIT", "Above-ground biomass, of the kind that was weighed for training."),
    "agb_lo": (
        "Biomass, low",
        "UNIT",
        "Lower end of the 90% interval: nine cuts in ten should weigh between this and `agb_hi`.",
    ),
    "agb_hi": ("Biomass, high", "UNIT", "Upper end of the 90% interval."),
    "agb_unit": ("Unit of biomass", "", "The UNIT that the model was trained with."),
    "agb_rel": (
        "Biomass index",
        "index",
        "An index on which a simulated dense wheat crop at flowering is 100. It is NULL for "
        "forest, and for a model that lacks the bundled network.",
    ),
    "cut_rank": ("Order of cutting", "", "The plot with rank 1 is the most useful to cut."),
    "height": (
        "Tree height",
        "m",
        "Height above the ground at the tree's base or, with no ground, above its lowest point.",
    ),
    "dbh": (
        "Stem diameter at 1.3 m",
        "m",
        "Diameter of a circle fitted to the wood points. It is NULL if none fits.",
    ),
    "wood_share": (
        "Wood's share of the points",
        "",
        "Share of the tree's points that are wood. It is not a share of mass.",
    ),
    "crown_area": ("Crown area", "m²", "Area of the tree's convex hull, seen from above."),
}
