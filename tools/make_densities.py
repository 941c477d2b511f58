"""Write trees/wood_densities.csv from the Global Wood Density Database: make_densities.py CSV"""

import sys
from pathlib import Path

import geopandas

from phytomass.trees.mass import DENSITIES, taxon_of


def main(source: Path) -> None:
    """Each species counts once in its genus, and each genus once in its family."""
    rows = geopandas.read_file(source)
    rows = rows[rows["density_g_cm3"] != ""][lambda rows: rows["density_g_cm3"] != "NA"]
    rows["density"] = 1000 * rows["density_g_cm3"].astype(float)
    rows["species"] = rows["species"].map(taxon_of)
    rows["genus"] = rows["species"].str.split().str[0]
    species = rows.groupby(["family", "genus", "species"])["density"].mean()
    genera = species.groupby(["family", "genus"]).mean()
    lines = ["taxon,density"]
    for means, rank in ((genera, "family"), (species, "genus"), (species, "species")):
        lines += [f"{name},{mean:.0f}" for name, mean in means.groupby(rank).mean().items()]
    DENSITIES.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
