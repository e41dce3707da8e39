"""The doctor's text report: what is wrong first, then what is slow, what works and what was skipped."""

from ...model.doctor_result import DoctorResult
from ..wording import DOCTOR_STATUSES, quoted_answer
from .layout import Page


def write_subject(page: Page, result: DoctorResult) -> None:
    page.line(("database  ", "dim"), f"{result.database} ({result.engine}, {result.path})")
    page.items([f"{name} {version}" for name, version in result.versions.items()], lead=[("versions  ", "dim")])


def write(page: Page, result: DoctorResult) -> None:
    for status, (title, _) in DOCTOR_STATUSES.items():
        if not (checks := [check for check in result.checks if check.status == status]):
            continue
        page.heading(title)
        if plain := [check.name for check in checks if not (check.note or check.wrong)]:
            page.items(plain)
        for check in (check for check in checks if check.note or check.wrong):
            page.line(check.name)
            if check.note:
                page.paragraph(check.note, indent=4, style="dim")
            for wrong in check.wrong:
                page.line(wrong.check, "" if wrong.value is None else f" of {quoted_answer(wrong.value)}", indent=4)
                page.line(("expected  ", "dim"), quoted_answer(wrong.expected), indent=6)
                page.line(("got       ", "dim"), (quoted_answer(wrong.got), "bad"), indent=6)
