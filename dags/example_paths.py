"""Where the examples keep their made-up data. Your own DAGs would name connections."""

import os
from pathlib import Path

DATA = Path(os.environ.get("AIRFLOW_HOME", "~/airflow"), "integrity", "examples").expanduser()
WAREHOUSE = DATA / "warehouse.duckdb"
