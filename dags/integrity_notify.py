"""Send a message built from the result. The load in this example always goes wrong."""

from airflow.sdk import DAG, BaseNotifier, task
from example_params import refuse_unknown
from example_paths import DATA

from airflow_provider_integrity.operators import ReconcileOperator

MESSAGE = """\
{{ dag.dag_id }}.{{ task.task_id }}: {{ integrity.headline }}
{% for total in integrity.report.aggregates if not total.passed -%}
{{ total.name }} is {{ total.target }}, and should be {{ total.source }}.
{% endfor -%}
Report: {{ integrity.report_url }}"""


class LogNotifier(BaseNotifier):
    """Stands in for SlackNotifier, SmtpNotifier and the like, whose text is a template in the same way."""

    template_fields = ("text",)

    def __init__(self, text):
        super().__init__()
        self.text = text

    def notify(self, context):
        self.log.warning("%s", self.text)


with DAG("integrity_notify", schedule=None, max_active_runs=1, doc_md=__doc__, tags=["integrity"]) as dag:

    @task(pre_execute=refuse_unknown)
    def load():
        from airflow_provider_integrity import lab

        lab.simulate(DATA / "notify", 10_000)

    load() >> ReconcileOperator(
        task_id="reconcile_orders",
        source=DATA / "notify" / "source.parquet",
        target=DATA / "notify" / "target.parquet",
        spec="specs/orders.yml",
        fail_on_divergence=False,
        on_divergence_callback=LogNotifier(MESSAGE),
    )
