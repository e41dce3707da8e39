"""Made-up data with known defects, for demos, benchmarks and scoring the checks."""

from .corruption import DEFECT_KINDS, corrupt
from .evaluation import Evaluation, evaluate
from .loader_faults import LOADER_FAULTS, plant_faults
from .simulation import Simulation, simulate
from .warehouse import Lab, seed

__all__ = [
    "DEFECT_KINDS",
    "LOADER_FAULTS",
    "Evaluation",
    "Lab",
    "Simulation",
    "corrupt",
    "evaluate",
    "plant_faults",
    "seed",
    "simulate",
]
