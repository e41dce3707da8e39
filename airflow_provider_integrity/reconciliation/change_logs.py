"""`source_latest` and `target_latest`: the state that a change log describes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from ..model.errors import InputError
from ..model.spec import Spec
from ..probe.equality import equality_text
from ..probe.relation import Relation, name_key, unused_name
from ..probe.sql import Node, aliased, column, number, sql
from ..probe.types import INSTANTS, NUMBERS, ColumnType, Kind
from ..probe.workspace.casts import read_text
from .columns.pairing import SIDES, ColumnMap, ColumnPair, Relations

_EQUAL_AS_STORED = frozenset({Kind.BOOLEAN, Kind.INTEGER, Kind.DECIMAL, Kind.UUID, Kind.BINARY, *INSTANTS})
_ORDERED = frozenset({Kind.INTEGER, Kind.DECIMAL, Kind.FLOAT, Kind.BINARY, Kind.NULL, *INSTANTS})
_FLAGS = frozenset({Kind.TEXT, Kind.OTHER, Kind.NULL, *NUMBERS, *INSTANTS})
# 1 if it is set, 0 if it is not, and NULL if that is not clear. A time at either end of the calendar may mean "never".
_IS_SET = """
    CASE WHEN $text IS NULL OR LOWER(TRIM($text)) IN ('', '0', 'false', 'f', 'no', 'n') THEN 0
         WHEN LOWER(TRIM($text)) IN ('1', 'true', 't', 'yes', 'y') THEN 1
         WHEN $text LIKE '1970-01-01%' THEN NULL
         WHEN $text LIKE '19__-__-__%' OR $text LIKE '20__-__-__%' THEN 1 END
"""
_WHOLE_NUMBER = r"CASE WHEN regexp_full_match({v}, '-?\d+') THEN CAST({v} AS BIGNUM) END"
_POSTGRES_LSN = (
    "CASE WHEN regexp_full_match({v}, '[0-9A-Fa-f]{{1,8}}/[0-9A-Fa-f]{{1,8}}')"
    " THEN upper(lpad(split_part({v}, '/', 1), 8, '0') || lpad(split_part({v}, '/', 2), 8, '0')) END"
)
_SORTABLE_TIME = r"CASE WHEN regexp_full_match({v}, '\d{{4}}-[\d :.-]+') THEN {v} END"


@dataclass(frozen=True)
class ChangeLog:
    side: int
    by: str
    deleted: str | None
    keys: Sequence[ColumnPair]
    other_flag: str | None
    """The other side's column that pairs with `deleted`, unless the spec says what to do with it."""

    @classmethod
    def of(cls, spec: Spec, side: int, names: ColumnMap) -> "ChangeLog | None":
        if (latest := spec.latest(SIDES[side])) is None:
            return None
        field = f"{SIDES[side]}_latest"
        if not spec.key:
            raise InputError(f"{field} needs a key, to know which rows of the log are changes to the same row.")
        by = names.on_side(latest.by, side, f"{field} column")
        deleted = None if latest.deleted is None else names.on_side(latest.deleted, side, f"{field} column")
        keys = [names.pair(name, "key column", is_key=True) for name in spec.key]
        if clash := next((key for key in keys if key.names[side] in (by, deleted)), None):
            raise InputError(
                f"{field} names {clash.name!r}, so it cannot be part of the key. Give the table's own key."
            )
        flag = latest.deleted and names.resolve(latest.deleted, f"{field} column")[1 - side]
        other = spec.latest(SIDES[1 - side])
        named = filter(None, [*spec.exclude, other.deleted if other else None])
        is_named = name_key(latest.deleted or "") in map(name_key, named)
        return cls(side, by, deleted, keys, None if is_named else flag)

    @property
    def columns(self) -> list[tuple[int, str]]:
        """Those that it reads, each after its side."""
        read = (self.side, self.by), (self.side, self.deleted), (1 - self.side, self.other_flag)
        return [(side, name) for side, name in read if name is not None]

    def groups_in_place(self, relations: Relations) -> bool:
        """Whether its engine can tell which keys are the same, exactly as the comparison does."""

        def is_plain(key: ColumnPair) -> bool:
            pair = key.operands(relations)[self.side].type_pair
            if pair.own.kind is Kind.TEXT:
                return not (pair.normalises or pair.reads_text)
            return pair.own.kind in _EQUAL_AS_STORED and not (key.rule.timezone or pair.as_json)

        return relations[self.side].engine.is_local or all(map(is_plain, self.keys))

    def state(self, relations: Relations, condition: Node | None) -> Relation:
        """Each key's latest rows that meet the condition.

        Where a delete ties with a write, nobody can say which came last. All those rows stay, so that the key differs.
        """
        log = relations[self.side].to_compare(None).readable()  # no filter may skip a file that holds a later change
        keys = [self._group(key, relations) for key in self.keys]
        rank = sql("RANK() OVER (PARTITION BY $keys ORDER BY $by DESC NULLS LAST)", keys=keys, by=self._order(log))
        ranked, (place,) = _beside(log, "change_rank", [rank])
        rows = ranked.where(sql("$place = 1", place=place))
        if self.deleted is None:
            return (rows if condition is None else rows.where(condition)).only(log.columns)
        deleted = self._is_deleted(log, self.deleted)
        wanted = sql("1 = 1") if condition is None else condition
        over = [
            sql("MIN($deleted) OVER (PARTITION BY $keys)", deleted=deleted, keys=keys),
            sql("MAX($deleted) OVER (PARTITION BY $keys)", deleted=deleted, keys=keys),
            sql("MAX(CASE WHEN $wanted THEN 1 ELSE 0 END) OVER (PARTITION BY $keys)", wanted=wanted, keys=keys),
        ]
        rows, (every, some, any_wanted) = _beside(rows, "change_tie", over)
        template = "$every = 0 AND ($wanted OR ($some = 1 AND $any_wanted = 1))"
        return rows.where(sql(template, every=every, wanted=wanted, some=some, any_wanted=any_wanted)).only(log.columns)

    def refuse_soft_deletes(self, relations: Relations) -> None:
        """The flag is not compared, so a row that only the other side marks as deleted would match."""
        rows, own, other = relations[1 - self.side], SIDES[self.side], SIDES[1 - self.side]
        if self.other_flag is None or (of := rows.column(self.other_flag).type).kind is Kind.NULL:
            return
        is_set = sql(_IS_SET, text=rows.engine.text(rows.cell(self.other_flag), of))
        if _has(rows, sql("COALESCE($is_set, 1) = 1", is_set=is_set)):
            raise InputError(
                f"{own}_latest.deleted is not compared, but the {other} also has {self.other_flag!r} set on some rows."
                f" If they are deleted, leave them out with {other}_and_where. If not, list it under exclude."
            )

    def _group(self, key: ColumnPair, relations: Relations) -> Node:
        own = key.operands(relations)[self.side]
        if own.is_local:
            return equality_text(own.engine, own.value, own.type_pair)
        return own.engine.exact(own.value, own.type_pair.own)

    def _order(self, log: Relation) -> Node:
        engine, cell, of = log.engine, log.cell(self.by), log.column(self.by).type
        if of.kind in (Kind.FLOAT, Kind.DECIMAL) and _has(log, sql("$text = 'NaN'", text=engine.text(cell, of))):
            raise self._unclear("by", self.by, "holds NaN, which has no place in an order", "a number or NULL")
        if not of.as_text and (of.kind in _ORDERED or of.native.lower() == "pg_lsn"):
            return cell
        if engine.is_local and (of.kind is Kind.TEXT or of.as_text):
            text = engine.native("NULLIF(trim({v}), '')", v=engine.text(cell, of))
            moment = read_text(engine, text, ColumnType(Kind.TIMESTAMP), None)
            for template, value in (_WHOLE_NUMBER, text), (_POSTGRES_LSN, text), (_SORTABLE_TIME, moment):
                order = engine.native(template, v=value)
                if not _has(log, sql("$text IS NOT NULL AND $order IS NULL", text=text, order=order)):
                    return order
        fault = f"is {of}, which would not sort as numbers or times do"
        raise self._unclear("by", self.by, fault, "a number or a time, as with a CAST")

    def _is_deleted(self, log: Relation, name: str) -> Node:
        of = log.column(name).type
        if of.kind is Kind.NULL:
            return number(0)
        if of.kind in _FLAGS:
            is_set = sql(_IS_SET, text=log.engine.text(log.cell(name), of))
            if of.kind is Kind.BOOLEAN or not _has(log, sql("$is_set IS NULL", is_set=is_set)):
                return is_set
        fault = "holds values other than true, false, 1, 0 and the time of a delete"
        raise self._unclear(
            "deleted", name, fault, f"true or false, as in {{{name}: {{{SIDES[self.side]}: \"{name} = 'd'\"}}}}"
        )

    def _unclear(self, field: str, name: str, fault: str, wanted: str) -> InputError:
        return InputError(f"{SIDES[self.side]}_latest.{field}, {name!r}, {fault}. Under transform, map it to {wanted}.")


def _beside(rows: Relation, stem: str, values: Sequence[Node]) -> tuple[Relation, list[Node]]:
    """The rows with more columns, and those columns."""
    names = [unused_name(f"{stem}_{index}", rows.columns) for index in range(len(values))]
    query = rows.select([*(rows.cell(one.name) for one in rows.columns), *map(aliased, values, names)])
    return replace(rows, source=exp.Subquery(this=query)), list(map(column, names))


def _has(rows: Relation, condition: Node) -> bool:
    return bool(rows.engine.rows(rows.where(condition).select([number(1)]).limit(1)))
