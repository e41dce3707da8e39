"""A plan as a script that a person can read and run."""

from collections import Counter
from collections.abc import Iterable, Iterator

from .. import __version__
from ..probe.writing.statements import comment
from ..probe.writing.writer import Writer
from .plan import RepairPlan


def print_script(plan: RepairPlan, digest: str, writer: Writer) -> str:
    edits = [edit for part in plan.parts for _, edit in part.edits]
    blocks = ["\n".join(map(comment, _summary(plan, digest, writer)))]
    if not edits:
        return blocks[0] + "\n"
    printed = [writer.statements(edit, f"{digest}_step_{number}") for number, edit in enumerate(edits, 1)]
    titles = list(_titles(plan))
    blocks.append(
        _block(["Part 1: list the changes in work tables. No table of yours changes yet."], writer.set_up_session)
    )
    for title, edit, statements in zip(titles, edits, printed, strict=True):
        lines = writer.inserts(statements.work, statements.work_columns, edit.lines)
        new = " and ".join(described.name for described in edit.sets)
        legend = {"trim": ", and how many to keep", "delete": ""}.get(edit.action, f", and their new {new}")
        blocks.append(_block([title, f"Each line names rows as they are by then{legend}."], statements.prepare + lines))
    if writer.begin:
        blocks.append(_block(["Part 2: make the changes. If a statement fails, stop and roll back."], [writer.begin]))
    else:
        blocks.append(
            comment("Part 2: make the changes. There is no transaction, so keep the work tables if one fails.")
        )
    for title, step, statements in zip(titles, plan.steps, printed, strict=True):
        blocks.append(_block([title, step.description], statements.change))
    if writer.begin:
        blocks.append("COMMIT;")
    cleaning = [statement for statements in printed for statement in statements.clean]
    blocks.append(_block(["Part 3: tidy up."], [*cleaning, *writer.restore_session]))
    return "\n\n".join(blocks) + "\n"


def _block(comments: Iterable[str], statements: Iterable[str]) -> str:
    return "\n".join([*map(comment, comments), *(f"{statement};" for statement in statements)])


def _titles(plan: RepairPlan) -> Iterator[str]:
    for number, step in enumerate(plan.steps, 1):
        size = f"{step.rows:,} row(s) of {step.keys:,} member(s)"
        kind = " (A GUESS)" * step.guess + " (DECIDED)" * step.decided
        yield f"Step {number}{kind}: {step.name} in {step.table}, {size}."


def _summary(plan: RepairPlan, digest: str, writer: Writer) -> Iterator[str]:
    yield f"Repair plan {digest}, in the {writer.dialect} dialect, by airflow-provider-integrity {__version__}."
    yield ""
    yield from list(_titles(plan)) or ["There is nothing to change."]
    yield ""
    for dimension in plan.dimensions:
        name = dimension.tables.bound.name
        left = Counter(finding.check for finding in dimension.left if finding.needs_a_person)
        for verb, counts in (("closes", dimension.closed), ("leaves for a person", left)):
            yield from (f"In {name} it {verb}: {count:,} {check}" for check, count in sorted(counts.items()))
        for facts in (facts for facts in dimension.moved if facts.rows):
            measure = f", with a measure of {facts.measure}" if facts.measure else ""
            yield f"In {name} it moves {facts.rows:,} fact(s) of {facts.table} to another version{measure}."
    if plan.steps:
        yield ""
        yield "It changes only the rows that it lists, and only while they still hold the listed values, so a second"
        yield "run changes nothing. Run by hand, it checks no digest, saves no before-images and cannot be undone."
