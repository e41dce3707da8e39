"""Airflow's simple auth manager knows only roles. This one also keeps one user out of some DAGs."""

from airflow.api_fastapi.auth.managers.simple.simple_auth_manager import SimpleAuthManager

CLOSED = ("integrity_load_gate", "home_closed", "home_closed_repair")


class PerDagAuthManager(SimpleAuthManager):
    def is_authorized_dag(self, *, user, details=None, **request):
        if user.username == "outsider" and details and details.id in CLOSED:
            return False
        return super().is_authorized_dag(user=user, details=details, **request)
