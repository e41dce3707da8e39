"""`doctor`: does this package get right answers from my database?"""

from typing import Any

from ..diagnosis.run import run_doctor
from ..model.doctor_result import DoctorResult
from ..model.settings import Settings
from ..probe.session import Session


def doctor(database: Any, *, settings: Settings | None = None) -> DoctorResult:
    """Check each type's extreme values, the hashes, a reconcile and an audit against known answers.

    It only runs SELECT, and reads no table. The result has `passed` if no answer was wrong. Raises `IntegrityError`
    if it cannot connect, or can check nothing.
    """
    with Session(settings) as session:
        return session.run(lambda: run_doctor(session, database))
