"""The fields of our layers: alias, unit and meaning. QGIS and the reference page both read this."""

PLOT_FIELDS = {
    "status": (
        "Status",
        "",
        "`ok`, or the reason why the plot or tree has no values, or doubtful ones.",
    ),
    "n_points": (
        "Points",
        "",
        "The number of points in the tree or the plot. A plot's include those on its boundary and "
        "those classed as noise.",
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
    "lodged": (
        "Share lodged",
        "",
        "The share of the crop that lies in patches under 0.6 of the plot's standing height. In a "
        "folder of flights, that is the greatest so far. It is NULL for forest, for a crop under "
        "30 cm, and where one flight cannot tell a plot that is all flat from a short one.",
    ),
    "bare": (
        "Share in gaps",
        "",
        "The share of the sown rows that lies in gaps of about 30 cm or more. It is NULL for "
        "forest, and while the crop is under twice CUTOFF.",
    ),
    "missing": (
        "Missing plot",
        "",
        "1 if the plot has almost no canopy, and otherwise 0. It is NULL while the crop around it "
        "is too short to tell.",
    ),
    "green": (
        "Green cover",
        "",
        "The share of the plot's area that is green. This and the next four are written only if "
        "the cloud has colours.",
    ),
    "exg": ("Excess green", "", "(2G − R − B) / (R + G + B), of the plot's mean colour."),
    "gli": ("Green leaf index", "", "(2G − R − B) / (2G + R + B)."),
    "ngrdi": ("Green-red difference", "", "(G − R) / (G + R)."),
    "vari": ("Visible atmospherically resistant index", "", "(G − R) / (G + R − B)."),
    "agb": (
        "Biomass",
        "UNIT",
        "Above-ground biomass, of the kind that was weighed for training. A tree's "
        "is `wood_vol` times `wood_dens`: oven-dry wood and bark, without leaves.",
    ),
    "agb_lo": (
        "Biomass, low",
        "UNIT",
        "Lower end of the 90% interval: nine cuts or trees in ten should weigh between this and `agb_hi`.",
    ),
    "agb_hi": ("Biomass, high", "UNIT", "Upper end of the 90% interval."),
    "agb_unit": ("Unit of biomass", "", "The UNIT that the model was trained with; kg for a tree."),
    "agb_rel": (
        "Biomass index",
        "index",
        "An index on which a simulated dense wheat crop at flowering is 100. It is NULL for "
        "forest, and for a model that lacks the bundled network.",
    ),
    "agb_model": ("Model", "", "The start of the model file's checksum, which tells models apart."),
    "cut_rank": ("Order of cutting", "", "The plot with rank 1 is the most useful to cut."),
}
FIELDS = {
    **PLOT_FIELDS,
    "trend": (
        "Field's trend",
        "",
        "What the plot's place and design factors add to a trait, against the trial's average.",
    ),
    "residual": ("Residual", "", "What neither the trend nor the genotype's BLUP explains."),
    "corrected": ("Corrected value", "", "The plot's value less its trend."),
    "outlier": (
        "Outlier",
        "",
        "1 if the residual is so large that only one clean trial in twenty has such a plot.",
    ),
    "predicted": ("Share predicted", "", "The share of the area whose cells have a mass."),
    "total": (
        "Total mass",
        "",
        "The mass within the area. Up to a tenth of it that was not predicted counts at the mean, "
        "`agb`. With more, it is NULL.",
    ),
    "total_lo": ("Total mass, low", "", "Lower end of its 90% interval."),
    "total_hi": ("Total mass, high", "", "Upper end of its 90% interval."),
    "total_unit": ("Unit of the total", "", "The mass in the model's unit: Mg for Mg/ha."),
    "height": (
        "Tree height",
        "m",
        "Height above the ground at the tree's base or, with no ground, above its lowest point.",
    ),
    "dbh": (
        "Diameter at breast height",
        "m",
        "The stem's girth over π, 1.3 m along it or above a buttress. For several stems, it is the "
        "diameter with their joint basal area.",
    ),
    "stems": ("Stems", "", "The number of stems at breast height."),
    "dbh_stems": ("Diameter of each stem", "m", "As text, with the main stem first."),
    "dbh_height": ("Height of the diameter", "m", "How far along the main stem it was taken."),
    "dbh_arc": ("Arc seen", "°", "How much of the way round the main stem has points there."),
    "dbh_error": ("Error of the fit", "m", "Standard deviation of those points about the outline."),
    "lean": ("Lean", "°", "From the vertical, over the stem's lowest 5 m."),
    "taper": ("Taper", "cm/m", "The loss of diameter along the measured stem, above 1.3 m."),
    "crown_base": (
        "Height of the crown's base",
        "m",
        "Where the stem has given off a twentieth of the branches and foliage.",
    ),
    "crown_vol": ("Crown volume", "m³", "Of the convex hull of the points above `crown_base`."),
    "stem_vol": ("Stem volume", "m³", "From the ground to the tip, along the heaviest branch."),
    "wood_vol": ("Wood volume", "m³", "Of the stem and all branches, with their bark."),
    "vol_lo": ("Wood volume, low", "m³", "Lower end of its 90% interval."),
    "vol_hi": ("Wood volume, high", "m³", "Upper end of its 90% interval."),
    "vol_seen": (
        "Share of the volume measured",
        "",
        "The share of `wood_vol` whose radii were fitted to points. The rest is from the pipe rule.",
    ),
    "species": ("Species", "", "From TABLE or SPECIES."),
    "wood_dens": ("Wood density", "kg/m³", "Oven-dry mass over fresh volume."),
    "dens_from": ("Source of the density", "", "Where `wood_dens` is from, or why there is none."),
    "agb_chave": (
        "Allometric mass",
        "kg",
        "A check, from `dbh`, `height` and `wood_dens` by Chave et al. 2014, which is for tropical "
        "trees.",
    ),
    "trees": ("Trees", "", "The number of trees whose stems stand in the plot."),
    "unmeasured": ("Trees not measured", "", "Those of them that lack a diameter or a volume."),
    "stems_ha": ("Stems", "1/ha", "A tree with no diameter counts as one."),
    "basal_ha": ("Basal area", "m²/ha", "From each tree's `dbh`."),
    "vol_ha": ("Wood volume", "m³/ha", "From each tree's `wood_vol`."),
    "agb_ha": ("Wood mass", "Mg/ha", "From each tree's `agb`."),
    "wood_share": (
        "Wood's share of the points",
        "",
        "Share of the tree's points that are wood. It is not a share of mass.",
    ),
    "crown_area": ("Crown area", "m²", "Area of the tree's convex hull, seen from above."),
}
