"""The `integrity` command. It loads only what the chosen command needs, and Airflow only for Airflow's locations."""

from .entry_point import main

__all__ = ["main"]
