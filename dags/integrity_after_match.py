"""Runs only after `integrity_load_gate` has found a match: on any other verdict, it emits no event."""

from airflow.sdk import DAG, Asset, task
from example_params import refuse_unknown

verified = Asset("verified_warehouse")

with DAG("integrity_after_match", schedule=[verified], doc_md=__doc__, tags=["integrity"]) as dag:

    @task(pre_execute=refuse_unknown)
    def refresh_dashboards(triggering_asset_events=None):
        for event in triggering_asset_events[verified]:
            print(event.extra["headline"], event.extra["report_url"])

    refresh_dashboards()
