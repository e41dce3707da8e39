import gc
import os

import pytest
from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.servers", "tests.support.quick", "tests.support.bigquery_server"]
JVMS = ("spark", "trino")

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
    if config.pluginmanager.has_plugin("xdist"):
        for item in items:
            words = " ".join([item.name, *item.fixturenames]).replace("databricks", "spark")
            item.add_marker(pytest.mark.xdist_group(next((jvm for jvm in JVMS if jvm in words), item.path.stem)))


def pytest_collection_finish():
    """Spare the garbage collector from walking Airflow and every driver again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish():
    gc.unfreeze()
