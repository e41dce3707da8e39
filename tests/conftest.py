import os

from hypothesis import HealthCheck, settings

pytest_plugins = ["tests.support.servers"]

os.environ.update(AWS_EC2_METADATA_DISABLED="true", DO_NOT_TRACK="1", DBT_SEND_ANONYMOUS_USAGE_STATS="false")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
