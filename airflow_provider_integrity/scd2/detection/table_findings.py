"""The checks that are no condition on a row: repeated keys, unchanging columns, the source, another convention."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from decimal import Decimal

from ...model.baseline_entries import extent_of
from ...model.result import Cell
from ...probe.relation import Relation
from ...probe.sql import Node, aliased, sql
from ...probe.types import Column, Kind
from ..binding.columns import source_spec
from ..binding.dimension import BoundDimension
from ..finding_ids import FindingType, digest
from ..sql.key_tokens import token_of
from ..sql.nodes import at, col, indicator, named, named_all
from ..sql.runner import QueryRunner
from ..sql.time_formats import POSITION
from ..sql.values import INSTANT, cell, fingerprint
from .fact_joins import ambiguous_surrogates
from .prefilters import KeySummary
from .table_profile import Profile, seems_open, written_end

_DIFFERENCES = {
    "missing": "The source has this key, but the dimension has no current row for it, or too few.",
    "extra": "The dimension has a current row for this key, but the source does not have it.",
    "duplicated": "The dimension has more current rows for this key than the source has.",
    "drifted": "The current row differs from the source in: {columns}.",
}
_FEWEST_VOTES = 5
"""A few rows do not make a convention."""
_STRAYS = 0.02
"""The share of rows that may follow the declared convention in a table that is still said to follow another."""
_HANDOVERS = """
SELECT COUNT(*), $votes FROM (
    SELECT end_at, is_open,
        LEAD(start_at) OVER (PARTITION BY $key ORDER BY start_at NULLS FIRST, end_at NULLS FIRST) AS next_start
    FROM $members WHERE start_at IS NOT NULL
) AS pairs WHERE is_open = 0 AND next_start IS NOT NULL
"""


@dataclass(frozen=True)
class TableFinding:
    """A finding that is not in the table of violations."""

    finding_type: FindingType
    message: str
    subject: str = ""
    extent: str = ""
    """See `extent_of`. Empty where the message says it all."""


def repeated_surrogates(bound: BoundDimension, profile: Profile, runner: QueryRunner) -> Iterator[TableFinding]:
    """The repeats that the condition of duplicate_surrogate_key cannot see."""
    repeats = {}
    if profile.placeholders > 1:
        rows = at(bound.versions().where(bound.is_placeholder()), "v")
        fault = "The placeholder member is on more than one row, so the facts that point at it are doubled."
        (repeats[fault],) = runner.counts(sql("SELECT COUNT(*) - COUNT(DISTINCT sk) FROM $rows", rows=rows))
    for link in bound.facts:
        fault = f"A surrogate key is spelled in two ways, as 7 and 007, and {link.name} cannot tell them apart."
        repeats[fault] = ambiguous_surrogates(bound, link, runner)
    if faults := [fault for fault, count in repeats.items() if count]:
        extent = extent_of((int(digest(fault), 16), repeats[fault]) for fault in faults)
        yield TableFinding(FindingType("duplicate_surrogate_key"), " ".join(faults), extent=extent)


def unchanging_columns(
    bound: BoundDimension, samples: Iterable[BoundDimension], runner: QueryRunner
) -> Iterator[TableFinding]:
    """The tracked columns that change for no key. A change in a sample of keys spares a scan of the table."""
    unchanging = dict(zip(bound.conventions.type2, bound.type2, strict=True))
    for rows in (*samples, bound):
        changes = runner.counts(_any_change(rows, unchanging.values()))
        unchanging = {name: unchanging[name] for name, changed in zip(unchanging, changes, strict=True) if not changed}
        if not unchanging:
            break
    for name in unchanging:
        message = f"The tracked column {name} changes for no key."
        yield TableFinding(FindingType("type2_column_never_changes", column=name), message)


def _any_change(bound: BoundDimension, columns: Iterable[Column]) -> Node:
    hashes = {f"h{n}": fingerprint(bound.engine, [tracked]) for n, tracked in enumerate(columns)}
    per_key = sql(
        "SELECT $changes FROM $members GROUP BY $key",
        changes=[named(indicator(sql("MIN($h) <> MAX($h)", h=col(name))), name) for name in hashes],
        members=at(bound.members(*named_all(hashes)), "v"),
        key=bound.keys(),
    )
    changes = [sql("MAX($changed)", changed=col(name)) for name in hashes]
    return sql("SELECT $changes FROM $per_key", changes=changes, per_key=at(per_key, "r"))


def source_differences(bound: BoundDimension, source: Relation) -> Iterator[TableFinding]:
    """Reconcile the dimension's current rows with its source."""
    from ...reconciliation.compare import compare

    spec = source_spec(bound, source)
    current = _current_rows(bound, [bound.relation.column(name) for name in spec.rename.values()])
    differences = compare(bound.engine.session, source, current, spec, itemised=True).differences
    for record, extent in differences.extents() if differences else ():
        kind, key, columns = record.difference.kind, record.difference.key, record.difference.columns
        # Where deletes are ignored, a member that left the source rightly stays current.
        if None not in key.values() and not (kind == "extra" and bound.conventions.deletes == "ignored"):
            texts = map(_canonical, key.values(), record.exact_key, bound.key)
            message = _DIFFERENCES[kind].format(columns=", ".join(columns))
            yield TableFinding(FindingType("source_mismatch"), message, token_of(texts), extent)


def _current_rows(bound: BoundDimension, columns: list[Column]) -> Relation:
    query = sql(
        "SELECT $columns FROM $members WHERE is_open + flagged > 0 AND deleted = 0",
        columns=[aliased(col(f"c{n}"), described.alias or described.name) for n, described in enumerate(columns)],
        members=at(bound.members(*(named(cell(described), f"c{n}") for n, described in enumerate(columns))), "v"),
    )
    return replace(bound.relation, source=at(query, "t"), columns=tuple(columns))


def _canonical(value: Cell, exact: str | None, part: Column) -> str:
    text = str(int(value) if isinstance(value, bool) else value)
    if isinstance(value, float):  # a large one's shortest decimal is another integer's
        text = f"{Decimal(text):f}" if part.type.kind is Kind.FLOAT else str(exact)
    return text.rstrip("0").rstrip(".") if part.type.kind in (Kind.DECIMAL, Kind.FLOAT) and "." in text else text


@dataclass(frozen=True)
class Correction:
    bound: BoundDimension
    """The dimension under the convention that it follows."""
    setting: str
    """What the conventions file should say."""


def _may_be_another(declared: int, votes: int) -> bool:
    return votes > 0 and declared <= votes * _STRAYS


def true_open_end(bound: BoundDimension, profile: Profile, runner: QueryRunner) -> Correction | None:
    """The value that most open ends have, if next to none has the declared one."""
    if not _may_be_another(profile.open_as_declared, profile.open_rows):
        return None
    engine = bound.engine
    query = sql(
        "SELECT $text, COUNT(*) FROM $members WHERE $open GROUP BY written ORDER BY COUNT(*) DESC LIMIT 1",
        text=engine.text(col("written"), POSITION if bound.ends.format else INSTANT),
        members=at(bound.members(written_end(bound)), "v"),
        open=seems_open(bound),
    )
    text, votes = runner.rows(query)[0]
    if votes * 2 <= profile.open_rows:
        return None
    if bound.ends.format and text is not None:
        return _corrected(bound, f"open_end: {text}", votes, open_end=int(text.partition(".")[0]))
    try:
        open_end = None if text is None else datetime.fromisoformat(text)
    except ValueError:  # infinity, or a year past 9999
        open_end = datetime.max
    written = "null" if open_end is None else str(open_end).removesuffix(" 00:00:00")
    return _corrected(bound, f"open_end: {written}", votes, open_end=open_end)


def true_interval(bound: BoundDimension, keys: KeySummary | None, runner: QueryRunner) -> Correction | None:
    """The interval by which most versions hand over to the next, if next to none does as declared."""
    if keys and not _may_be_another(keys.clean_handovers, keys.handovers):
        return None
    offsets = [timedelta(), *(step - bound.step for step in bound.axis.steps.values())]
    ends = [bound.axis.shift(sql("CASE WHEN is_open = 0 THEN end_at END"), offset) for offset in offsets]
    votes = [sql("SUM($vote)", vote=indicator(sql("next_start = $end", end=end))) for end in ends]
    query = sql(_HANDOVERS, votes=votes, key=bound.keys(), members=at(bound.members(), "v"))
    handovers, declared, *others = runner.counts(query)
    most, step = max(zip(others, bound.axis.steps, strict=True), key=lambda option: option[0])
    if not _may_be_another(declared, handovers) or most * 2 <= handovers:
        return None
    if step is None:
        return _corrected(bound, "interval: closed_open", most, interval="closed_open", step=None)
    return _corrected(bound, f"interval: closed_closed with step: {step}", most, interval="closed_closed", step=step)


def _corrected(bound: BoundDimension, setting: str, votes: int, **changes: object) -> Correction | None:
    """`votes` counts the open ends or hand-overs that follow `setting`."""
    if votes < _FEWEST_VOTES:
        bound.engine.session.warn(
            f"{bound.name} seems to follow {setting}, but has too few rows to tell. It was checked as declared."
        )
        return None
    return Correction(replace(bound, conventions=bound.conventions.model_copy(update=changes)), setting)
