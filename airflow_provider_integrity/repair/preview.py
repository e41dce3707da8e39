"""A finding's own repair SQL, from the versions that it carries. It costs no query, and it is not rehearsed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import pairwise

from ..model.audit_result import Finding
from ..model.result import Cell, Row
from ..probe.types import NUMBERS, Column, Kind
from ..probe.writers import Writer, writer_for
from ..probe.writers.printing import LITERAL_KINDS, comment
from ..scd2.binding import BoundDimension, BoundFacts
from . import reasons
from .rules import Change, mend
from .site import written_name
from .steps import CLEAR_FLAGS, REMOVE_TWINS, REPOINT, SET_FLAGS, Step, steps_for
from .style import declared_style
from .timeline import FOREVER, YES_WORDS, Version, spell_instant

_LABEL = "-- Preview: not rehearsed, and it may differ from the plan. `integrity repair --only {}` plans it."


def add_previews(bound: BoundDimension, findings: Sequence[Finding], dialect: str | None) -> None:
    """Set `repair_sql` on the findings of one dimension."""
    writer = writer_for(dialect, bound.engine.dialect)
    misdeclared = any(finding.check == "convention_mismatch" for finding in findings)
    previewer = _Previewer(bound, writer, findings)
    for finding in findings:
        if misdeclared or finding.accepted is not None:
            lines = [comment(reasons.MISDECLARED if misdeclared else reasons.ACCEPTED)]
        else:
            lines = previewer.lines(finding) or [comment(f"Left for a person. {reasons.usual_reason(finding.check)}")]
        finding.repair_sql = "\n".join([_LABEL.format(finding.id), *lines])


class _Previewer:
    def __init__(self, bound: BoundDimension, writer: Writer, findings: Sequence[Finding]) -> None:
        self._bound, self._writer = bound, writer
        self._table = writer.render(writer.table(written_name(bound.conventions, bound.engine.dialect)))
        self._names: dict[str, tuple[str, str]] = {}
        self._style = declared_style(bound, self._flags_seen(findings))

    def _flags_seen(self, findings: Sequence[Finding]) -> dict[bool, str | None]:
        """The commonest spellings among the versions whose flag agrees with their end."""
        if (flag := self._bound.current_flag) is None:
            return {}
        versions = (version for finding in findings for version in finding.versions)
        counts = Counter((version.end is None, version.current, _text(version.cells, flag)) for version in versions)
        return {
            is_open: text
            for (is_open, current, text), _ in reversed(counts.most_common())
            if (self._says_current(text) if is_open else not current)
        }

    def lines(self, finding: Finding) -> list[str]:
        steps, bound = steps_for(finding.check), self._bound
        if not steps or not finding.key or any(described.type.kind not in LITERAL_KINDS for described in bound.key):
            return []
        if finding.versions_total > len(finding.versions):
            return ["-- The member has too many versions to preview."]
        try:
            history = self._history(finding)
            key = [_text(finding.key, described) for described in bound.key]
        except (KeyError, ValueError):  # no member's key, or a date outside the calendar
            return []
        if None in key:
            return []
        if REPOINT in steps:
            facts = next((facts for facts in bound.facts if facts.name == finding.fact_table), None)
            return list(self._repointing(finding, facts, key, history)) if facts else []
        changes = mend(history, self._style, steps).changes
        member = " AND ".join(map(self._equals, bound.key, key))
        headings = {step: _heading(step) for step, _, _ in changes}
        return [
            line for change in changes for line in (headings.pop(change.step, ""), self._sql(change, member)) if line
        ]

    def _history(self, finding: Finding) -> list[Version]:
        bound, style, versions = self._bound, self._style, dict[tuple[Cell, ...], Version]()
        for shown in finding.versions:
            if twin := versions.get(cells := tuple(shown.cells.values())):
                twin.copies += 1
                continue
            window = _text(shown.cells, bound.valid_from), _text(shown.cells, bound.valid_to)
            version = versions[cells] = Version(
                *style.window(*window, shown.end is None), *window, deleted=shown.deleted
            )
            version.misspelled = version.is_open and version.valid_to not in (
                style.open_end,
                "infinity" * bool(style.open_end),
            )
            version.surrogate = _text(shown.cells, bound.surrogate) if bound.surrogate else None
            version.flag = _text(shown.cells, bound.current_flag) if bound.current_flag else None
            by_flag = bound.current_flag and version.is_open
            version.flagged = self._says_current(version.flag) if by_flag else shown.current
        return list(versions.values())

    def _says_current(self, flag: str | None) -> bool:
        declared = self._bound.conventions.current_value
        word, meant = (flag or "").strip().upper(), str(True if declared is None else declared).strip().upper()
        return word == meant or (meant in YES_WORDS and word in YES_WORDS)

    def _sql(self, change: Change, member: str) -> str:
        bound = self._bound
        columns = [bound.valid_from, bound.valid_to, bound.current_flag or bound.valid_to]
        where = " AND ".join([member, *map(self._equals, columns, change.where)])
        if change.step is REMOVE_TWINS:
            return f"SELECT * FROM {self._table} WHERE {where};  -- the plan deletes all but one of these"
        changed = columns[2] if change.step in (CLEAR_FLAGS, SET_FLAGS) else bound.valid_to
        value = self._writer.literal(change.value, changed.type)
        return f"UPDATE {self._table} SET {self._name(changed)[0]} = {value}\nWHERE {where};"

    def _repointing(
        self, finding: Finding, facts: BoundFacts, key: list[str | None], history: list[Version]
    ) -> Iterator[str]:
        pointer, time, writer = facts.surrogate, facts.event_time, self._writer
        ordered = sorted((version for version in history if version.has_length), key=lambda version: version.start or 0)
        tangled = any(a.end > (b.start or 0) for a, b in pairwise(ordered))
        if not (pointer and time and ordered) or tangled or facts.link.file or len(ordered) < len(history):
            return
        literals = [writer.literal(version.surrogate, pointer.type) for version in ordered]
        name, when = self._name(pointer)[0], self._name(time)[0]
        member = " AND ".join(map(self._equals, facts.key, key)) or f"{name} IN ({', '.join(literals)})"
        table = writer.render(writer.table(written_name(facts.link, self._bound.engine.dialect)))
        instant = self._bound.valid_from.type if time.type.kind is Kind.DATE else time.type
        yield _heading(REPOINT)
        for version, literal in zip(ordered, literals, strict=True):
            bounds = [(">=", version.start or 0), ("<", version.end)]
            tests = [
                f"{when} {sign} {writer.literal(spell_instant(at, instant), instant)}"
                for sign, at in bounds
                if abs(at) != FOREVER
            ]
            if not version.deleted and version.surrogate is not None:
                where = " AND ".join([member, f"{name} <> {literal}", *tests])
                yield f"UPDATE {table} SET {name} = {literal}\nWHERE {where};"

    def _name(self, described: Column) -> tuple[str, str]:
        """A column as it is set, and as it is compared. Printed once, since a report may hold thousands of previews."""
        if described.name not in self._names:
            plain, writer = self._writer.column(described), self._writer
            self._names[described.name] = writer.render(plain), writer.render(writer.exact(plain, described.type))
        return self._names[described.name]

    def _equals(self, described: Column, text: str | None) -> str:
        plain, exact = self._name(described)
        return f"{plain} IS NULL" if text is None else f"{exact} = {self._writer.literal(text, described.type)}"


def _heading(step: Step) -> str:
    return f"-- {'A GUESS, planned only with close_gaps. ' * step.guess}{step.description}"


def _text(row: Row, described: Column) -> str | None:
    """A report's cell as its canonical text."""
    cell = row[described.name]
    if cell is None or (isinstance(cell, str) and described.type.kind not in NUMBERS):
        return cell
    return str(int(cell)) if isinstance(cell, int) else f"{Decimal(str(cell)):f}"
