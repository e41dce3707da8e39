import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.engines import SPARK_SAMPLE

pytest_plugins = ["tests.support.servers", "tests.support.quick", "tests.support.bigquery_server"]
ON_SPARK = ("spark", "databricks")
STARTED_ONCE = ("trino", "mysql9")

os.environ.update(
    AWS_EC2_METADATA_DISABLED="true", NO_GCE_CHECK="true", DO_NOT_TRACK="1", DBT_SEND_ANONYMOUS_USAGE_STATS="false"
)
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its threads spin for a while in each process that imports NumPy
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.pop("LD_PRELOAD", None)  # CI's allocator is for the workers, not for the programs that they start

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Keep each file on one worker, and all that needs a costly server on the same one, so that it starts once."""
    run_dags = {item.path for item in items if "airflow_home" in item.fixturenames}
    for item in items:
        parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
        fixtures = {name.removesuffix("_server") for name in item.fixturenames}
        on_spark = any(name in fixtures for name in ON_SPARK)
        on_spark |= "request" in item.fixturenames and any(isinstance(v, str) and v in ON_SPARK for v in parameters)
        if on_spark and not item.name.startswith(SPARK_SAMPLE):
            item.add_marker(pytest.mark.slow)
        if config.pluginmanager.has_plugin("xdist"):
            group = "airflow" if item.path in run_dags else item.path.stem
            group = next((name for name in STARTED_ONCE if name in item.name or name in fixtures), group)
            item.add_marker(pytest.mark.xdist_group("spark" if on_spark else group))


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Spare the garbage collector from walking Airflow and every driver again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


def pytest_sessionfinish():
    gc.unfreeze()
