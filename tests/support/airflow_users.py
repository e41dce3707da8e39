"""Airflow's simple auth manager knows only roles. This one also keeps one user out of one DAG."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager


class PerDagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **request):
        if user.username == "outsider" and details and details.id == "integrity_load_gate":
            return False
        return super().is_authorized_dag(user=user, details=details, **request)
