"""Made-up data with known defects, for demos, benchmarks and scoring the checks."""

from .corrupting import DEFECT_KINDS, corrupt
from .evaluating import Evaluation, evaluate
from .seeding import Lab, seed
from .simulating import Simulation, simulate

__all__ = ["DEFECT_KINDS", "Evaluation", "Lab", "Simulation", "corrupt", "evaluate", "seed", "simulate"]
