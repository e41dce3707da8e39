import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.engines import SPARK_SAMPLE

pytest_plugins = ["tests.support.servers", "tests.support.quick", "tests.support.bigquery_server"]
ON_SPARK = ("spark", "databricks")

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", DO_NOT_TRACK="1", DBT_SEND_ANONYMOUS_USAGE_STATS="false"
)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keep each file on one worker, and all that needs Trino or Spark on the same one, so that each starts once."""
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        on_spark = any(name.removesuffix("_server") in ON_SPARK for name in item.fixturenames)
        on_spark |= "request" in item.fixturenames and any(isinstance(v, str) and v in ON_SPARK for v in parameters)
        if on_spark and not item.name.startswith(SPARK_SAMPLE):
            item.add_marker(pytest.mark.slow)
        if config.pluginmanager.has_plugin("xdist"):
            on_trino = "trino" in item.name or "trino" in item.fixturenames
            item.add_marker(pytest.mark.xdist_group("spark" if on_spark else "trino" if on_trino else item.path.stem))


def pytest_collection_finish():
    """Spare the garbage collector from walking Airflow and every driver again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish():
    gc.unfreeze()
