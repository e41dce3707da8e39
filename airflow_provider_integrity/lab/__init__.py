"""Made-up data with known defects, for demos, benchmarks and scoring the checks."""

from .seeding import Lab, seed
from .simulating import Simulation, simulate

__all__ = ["Lab", "Simulation", "seed", "simulate"]
