"""Every algorithm, by name."""

from .analysetrial import AnalyseTrial
from .biomass import Biomass
from .biomassmap import BiomassMap
from .birdseye import BirdsEye
from .choosecuts import ChooseCuts
from .cropplots import CropPlots
from .leafwood import LeafWood
from .plotgrid import PlotGrid
from .plottraits import PlotTraits
from .sampledata import SampleData
from .scoreleafwood import ScoreLeafWood
from .season import Season
from .setup import Setup
from .trainbiomass import TrainBiomass
from .trainleafwood import TrainLeafWood
from .treemass import TreeMass

ALGORITHMS = {
    algorithm.id(): algorithm
    for algorithm in (
        Setup,
        SampleData,
        PlotGrid,
        CropPlots,
        BirdsEye,
        PlotTraits,
        Season,
        AnalyseTrial,
        ChooseCuts,
        TrainBiomass,
        Biomass,
        BiomassMap,
        LeafWood,
        TreeMass,
        TrainLeafWood,
        ScoreLeafWood,
    )
}
