"""Made-up data with known defects, for demos, benchmarks and scoring the checks."""

from .corrupting import DEFECT_KINDS, corrupt
from .evaluating import Evaluation, evaluate
from .loader_faults import LOADER_FAULTS, plant_faults
from .seeding import Lab, seed
from .simulating import Simulation, simulate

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
