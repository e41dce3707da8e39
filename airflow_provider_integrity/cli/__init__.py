"""The `integrity` command. It loads only what the chosen command needs, and Airflow only for Airflow's locations.

`process` starts it, `grammar` reads the command line, and `dispatch` hands a `Run` to the command's handler, in
`reading`, `repairing`, `lab` or `demo`. A `Run` speaks through `console` and writes through `outputs`.
"""

from .process import main

__all__ = ["main"]
