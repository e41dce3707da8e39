"""A finding's own repair SQL, from the versions that it carries. It costs no query, and it is not rehearsed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import islice, pairwise

from ..changes.plan import Step
from ..model.audit_result import Finding
from ..model.conventions import Located
from ..model.result import Cell, Row
from ..probe.engines.registry import script_writer
from ..probe.types import NUMBERS, Column, Kind
from ..probe.writing.edits import Texts
from ..probe.writing.writer import LITERAL_KINDS, Writer, comment
from ..scd2.binding.dimension import BoundDimension, BoundFacts
from ..scd2.binding.time_columns import EventTimes
from ..scd2.sql.time_formats import POSITION
from .evidence.load_order import LoadOrder, NoStatistics, find_closings
from .rehearsal.repointing import FactTimes
from .rules import reasons
from .rules.history import HistoryVersion
from .rules.loader_style import YES_WORDS, declared_style
from .rules.steps import CLEAR_FLAGS, REMOVE_TWINS, REPOINT, SET_FLAGS, SHORTEN, RuleChange, steps_for, take_steps
from .rules.stored_times import DAY, EARLIEST, FOREVER, LATEST_END, TimeCodec, now_of
from .rules.unconfirmed import STEP_KINDS, EditKind, barring
from .tables import written_name

_LABEL = "-- Preview, not rehearsed: the plan may differ. To plan it: integrity repair --only {}"
_SAMPLED_VERSIONS = 200


def add_previews(bound: BoundDimension, findings: Sequence[Finding], dialect: str | None) -> None:
    """Set `repair_sql` on the findings of one dimension."""
    previewer = _Previewer(bound, script_writer(dialect, bound.engine.dialect), findings)
    misdeclared = any(finding.check == "convention_mismatch" for finding in findings)
    for finding in findings:
        if misdeclared or finding.accepted is not None:
            lines = [f"-- {reasons.MISDECLARED if misdeclared else reasons.ACCEPTED}"]
        else:
            lines = previewer.lines(finding) or [f"-- Left for a person. {reasons.usual_reason(finding.check)}"]
        finding.repair_sql = "\n".join([_LABEL.format(finding.id), *lines])


class _Previewer:
    """A report may hold thousands of previews, so names are printed once and each history is read once."""

    def __init__(self, bound: BoundDimension, writer: Writer, findings: Sequence[Finding]) -> None:
        self._bound, self._writer = bound, writer
        self._table = self._table_name(bound.conventions)
        self._fact_tables = [self._table_name(facts.link) for facts in bound.facts]
        self._names: dict[tuple[str, Kind], tuple[str, str]] = {}
        self._histories: dict[Texts, list[HistoryVersion]] = {}
        self._style = declared_style(bound, self._flags_seen(findings))
        self._now = now_of(bound)
        self._order = LoadOrder(bound, NoStatistics(bound))
        self._can_name_rows = all(described.type.kind in LITERAL_KINDS for described in bound.key)

    def lines(self, finding: Finding) -> list[str]:
        steps = steps_for(finding.check)
        if not (steps and finding.key and self._can_name_rows):
            return []
        if finding.versions_total > len(finding.versions):
            return ["-- The member has more versions than are listed. integrity explain previews it."]
        try:
            names = self._bound.conventions.business_key
            key = tuple(_text(finding.key[name], cell) for name, cell in zip(names, self._bound.key, strict=True))
            if key not in self._histories:
                self._histories[key] = [] if None in key else self._history(finding)
        except (KeyError, ValueError):  # it is no member's key, or a date is outside the calendar
            return []
        if REPOINT in steps and finding.fact_table:
            link = [facts.name for facts in self._bound.facts].index(finding.fact_table)
            return self._barred([EditKind.REPOINT], link) or list(self._repointing(link, finding.check, key))
        member, lines, headed = " AND ".join(map(self._equals, self._bound.key, key)), [], set()
        changes = take_steps(self._histories[key], self._style, steps, self._now).changes
        if held_back := self._held_back(self._histories[key], {change.step for change in changes}):
            return held_back
        for change in changes:
            lines += [_heading(change.step)] * (change.step not in headed) + [self._statement(change, member)]
            headed.add(change.step)
        return lines

    def _held_back(self, history: list[HistoryVersion], steps: set[Step]) -> list[str]:
        """The reason to show no SQL for these steps, if there is one."""
        # Nothing here says whether facts point at a version.
        kinds = [EditKind.SET_WINDOW if step is SHORTEN else kind for step, kind in STEP_KINDS.items() if step in steps]
        if (barred := self._barred(kinds)) or SHORTEN not in steps:
            return barred
        shortened = take_steps(history, self._style, [SHORTEN], self._now).versions
        objections = map(self._order.objection, find_closings(history, shortened))
        return [f"-- Left for a person. {reason}" for reason in objections if reason][:1]

    def _barred(self, kinds: Sequence[EditKind], link: int | None = None) -> list[str]:
        fields = dict.fromkeys(one.name(self._bound) for kind in kinds for one in barring(self._bound, kind, link))
        return [comment(f"Left for a person. {reasons.unconfirmed(fields)}")] if fields else []

    def _flags_seen(self, findings: Sequence[Finding]) -> dict[bool, str | None]:
        """The commonest flags among the versions whose flag agrees with their end."""
        if (flag := self._bound.current_flag) is None:
            return {}
        versions = islice((version for finding in findings for version in finding.versions), _SAMPLED_VERSIONS)
        counts = Counter((shown.end is None, shown.current, _text_in(shown.cells, flag)) for shown in versions)
        return {
            is_open: text
            for (is_open, current, text), _ in reversed(counts.most_common())
            if (self._says_current(text) if is_open else not current)
        }

    def _says_current(self, flag: str | None) -> bool:
        declared = self._bound.conventions.current_value
        word, meant = (flag or "").strip().upper(), str(True if declared is None else declared).strip().upper()
        return word == meant or (meant in YES_WORDS and word in YES_WORDS)

    def _history(self, finding: Finding) -> list[HistoryVersion]:
        bound, style = self._bound, self._style
        as_declared = (style.open_end, style.open_end and "infinity")
        versions: dict[tuple[Cell, ...], HistoryVersion] = {}
        for shown in finding.versions:
            if duplicate := versions.get(cells := tuple(shown.cells.values())):
                duplicate.copies += 1
                continue
            window = _text_in(shown.cells, bound.valid_from), _text_in(shown.cells, bound.valid_to)
            is_open, flag = shown.end is None, _text_in(shown.cells, bound.current_flag)
            versions[cells] = HistoryVersion(
                *style.window(*window, is_open),
                *window,
                flag=flag,
                flagged=self._says_current(flag) if bound.current_flag and is_open else shown.current,
                odd_open_end=is_open and window[1] not in as_declared,
                deleted=shown.deleted,
                surrogate=_text_in(shown.cells, bound.surrogate),
                loaded_at=_text_in(shown.cells, bound.loaded_at),
            )
        return list(versions.values())

    def _statement(self, change: RuleChange, member: str) -> str:
        bound = self._bound
        columns = [bound.valid_from, bound.valid_to, bound.current_flag or bound.valid_to]
        where = " AND ".join([member, *map(self._equals, columns, change.where)])
        if change.step is REMOVE_TWINS:
            return f"-- These are the rows:\nSELECT * FROM {self._table}\nWHERE {where};"
        changed = columns[2] if change.step in (CLEAR_FLAGS, SET_FLAGS) else bound.valid_to
        value = self._writer.literal(change.value, changed.type)
        return f"UPDATE {self._table} SET {self._name(changed)[0]} = {value}\nWHERE {where};"

    def _repointing(self, link: int, check: str, key: Texts) -> Iterator[str]:
        facts, history = self._bound.facts[link], self._histories[key]
        pointer, time = facts.surrogate, facts.times
        if pointer is None or time is None or facts.link.file or not _is_orderly(history):
            return
        trust = FactTimes(self._bound, link)
        if trust.other_zone:
            yield comment(f"Only one of {facts.name} and its dimension declares a timezone. Declare it for both.")
            return
        table, name = self._fact_tables[link], self._name(pointer)[0]
        literals = [self._writer.literal(version.surrogate, pointer.type) for version in history]
        member = " AND ".join([*map(self._equals, facts.key, key), self._at_fault(check, pointer, literals)])
        yield _heading(REPOINT)
        yield comment(f"The plan changes only those of these rows of {facts.name} that it is sure of.")
        for version, literal in zip(history, literals, strict=True):
            if not version.deleted:
                during = self._during(
                    facts, time, _cut_to(version, trust.real) if time.held.format or time.lookup else version
                )
                where = " AND ".join([member, f"{name} <> {literal}", *during])
                yield f"UPDATE {table} SET {name} = {literal}\nWHERE {where};"

    def _at_fault(self, check: str, pointer: Column, own: list[str]) -> str:
        """A test of the surrogate key, which no fact passes that points at another member."""
        bound, name = self._bound, self._name(pointer)[0]
        if check == "fact_fk_missing" and bound.surrogate:
            held = self._name(bound.surrogate)[0]
            return f"{name} NOT IN (SELECT {held} FROM {self._table} WHERE {held} IS NOT NULL)"
        if check == "fact_on_unknown_member":
            own = [self._writer.literal(str(value), pointer.type) for value in bound.conventions.placeholders]
        return f"{name} IN ({', '.join(own)})"

    def _during(self, facts: BoundFacts, times: EventTimes, version: HistoryVersion) -> list[str]:
        tests = list(self._within(times, version))
        if tests and times.lookup and (calendar := facts.link.time and facts.link.time.calendar):
            table = self._table_name(calendar)
            own, key = (self._name(described)[0] for described in (times.own.column, times.lookup.key))
            tests += [f"{key} > 0"] * (times.lookup.key.type.kind in NUMBERS and self._bound.axis.has_clock)
            return [f"{own} IN (SELECT {key} FROM {table} WHERE {' AND '.join(tests)})"]
        return tests

    def _within(self, times: EventTimes, version: HistoryVersion) -> Iterator[str]:
        """Of a day, only if the version covers all of it."""
        held, has_clock = times.held, self._bound.axis.has_clock
        name, codec = self._name(held.column)[0], TimeCodec(held.column.type, held.format)
        clock = replace(codec, zone=times.zone, axis_zone=self._bound.axis.zone)
        grain = DAY if times.holds_days else codec.resolution
        of = held.column.type
        if of.kind is Kind.TEXT and not times.holds_days:
            name, of = f"CAST({name} AS DECIMAL(38, 0))", POSITION
        for sign, edge in ((">=", version.start), ("<", version.end)):
            if edge is not None and (EARLIEST <= edge < LATEST_END if has_clock else edge != FOREVER):
                own = clock.on_own_clock(edge)
                own += -(own % grain) if times.holds_days and sign == "<" else -own % grain
                yield f"{name} {sign} {self._writer.literal(codec.write(own), of)}"

    def _table_name(self, place: Located) -> str:
        return self._writer.render(self._writer.table(written_name(place, self._bound.engine)))

    def _name(self, described: Column) -> tuple[str, str]:
        """A column as it is set, and as it is compared."""
        if (known := (described.name, described.type.kind)) not in self._names:
            plain, writer = self._writer.column(described), self._writer
            self._names[known] = writer.render(plain), writer.render(writer.exact(plain, described.type))
        return self._names[known]

    def _equals(self, described: Column, text: str | None) -> str:
        plain, exact = self._name(described)
        return f"{plain} IS NULL" if text is None else f"{exact} = {self._writer.literal(text, described.type)}"


def _is_orderly(history: list[HistoryVersion]) -> bool:
    """Whether each instant has at most one version, which a surrogate key can name."""
    windows = sorted((version.start or 0, version.end) for version in history)
    sound = all(version.has_length and version.surrogate is not None for version in history)
    return bool(history) and sound and all(end <= start for (_, end), (start, _) in pairwise(windows))


def _cut_to(version: HistoryVersion, real: tuple[int, int] | None) -> HistoryVersion:
    """Without the times that stand for `unknown` and `not yet`, such as the date keys 19000101 and 99991231."""
    if real is None or version.start is None:
        return version
    return replace(version, start=max(version.start, real[0]), end=min(version.end, real[1] - DAY))


def _heading(step: Step) -> str:
    return f"-- {'A GUESS, planned only with close_gaps. ' * step.guess}{step.description}"


def _text_in(row: Row, described: Column | None) -> str | None:
    return _text(row[described.name], described) if described else None


def _text(cell: Cell, described: Column) -> str | None:
    """A report's cell as a text from which its literal can be printed."""
    if cell is None or (isinstance(cell, str) and described.type.kind not in NUMBERS):
        return cell
    return str(int(cell)) if isinstance(cell, int) else f"{Decimal(str(cell)):f}"
