"""A plan as a script that a person can read and run."""

from collections.abc import Iterable, Sequence

from ..probe.writing.edits import Edit
from ..probe.writing.writer import Writer, comment
from .plan import ChangePlan

_NOTICE = (
    "",
    "It changes only the rows that it lists, and only while they still hold the listed values, so a second",
    "run changes nothing. Run by hand, it checks no digest, saves no before-images and cannot be undone.",
)


def print_script(plan: ChangePlan, writer: Writer, summary: Iterable[str], titles: Sequence[str]) -> str:
    """`summary` has the lines of its opening comment, and `titles` a line for each edit."""
    edits = [planned for part in plan.parts for planned in part.edits]
    blocks = [_block([*summary, *(_NOTICE if edits else ())], [])]
    if not edits:
        return blocks[0] + "\n"
    printed = [writer.statements(edit, f"{plan.digest}_step_{number}") for number, (_, edit) in enumerate(edits, 1)]
    blocks.append(
        _block(["Part 1: list the changes in work tables. No table of yours changes yet."], writer.set_up_session)
    )
    for title, (_, edit), statements in zip(titles, edits, printed, strict=True):
        lines = writer.inserts(statements.work, statements.work_columns, edit.lines)
        blocks.append(_block([title, _legend(edit)], statements.prepare + lines))
    if writer.begin:
        blocks.append(_block(["Part 2: make the changes. If a statement fails, stop and roll back."], [writer.begin]))
    else:
        blocks.append(
            comment("Part 2: make the changes. There is no transaction, so keep the work tables if one fails.")
        )
    for title, (step, _), statements in zip(titles, edits, printed, strict=True):
        blocks.append(_block([title, step.description], statements.change))
    if writer.begin:
        blocks.append("COMMIT;")
    cleaning = [statement for statements in printed for statement in statements.clean]
    blocks.append(_block(["Part 3: tidy up."], [*cleaning, *writer.restore_session]))
    return "\n\n".join(blocks) + "\n"


def _legend(edit: Edit) -> str:
    new = "values" if edit.sets[2:] else " and ".join(described.name for described in edit.sets)
    if edit.action == "add":
        return f"Each line has a key, the new row's {new}, how many rows that key has by then, and its own number."
    more = {"trim": ", and how many to keep", "delete": ""}.get(edit.action, f", and their new {new}")
    flags = " A value whose flag is 0 is not written." * bool(edit.optional)
    return f"Each line names rows as they are by then{more}.{flags}"


def _block(comments: Iterable[str], statements: Iterable[str]) -> str:
    return "\n".join([*map(comment, comments), *(f"{statement};" for statement in statements)])
