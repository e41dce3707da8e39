"""The keys that differed at one look, kept with no connection open, and their rows at the next."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..probe.equality import WHITESPACE, equality_text, plain_text
from ..probe.hash_inputs import Operand
from ..probe.relation import Relation
from ..probe.sql import Node, aliased, all_of, any_of, column, number, sql, string
from ..probe.types import INSTANTS, TEXT, Column, Kind, NoPortableFormError
from ..probe.workspace.transfer import load_texts, pull
from .columns.pairing import SOURCE, TARGET, Relations
from .diff.differences import ExactKey, exact_cells, exact_column
from .plan import ComparisonPlan

_MOST_LISTED = 50_000  # keeps the SQL under Trino's 1 MB
_DIGEST_BITS = 32
_PRINTED_ALIKE = frozenset({Kind.DECIMAL, Kind.UUID, Kind.BINARY, *INSTANTS})


@dataclass(frozen=True)
class KeyState:
    """What one side holds for a key."""

    rows: int = 0
    checksum: int = 0


States = dict[ExactKey, KeyState]


def near_keys(plan: ComparisonPlan, keys: Sequence[ExactKey], side: int, columns: Sequence[Column] = ()) -> Relation:
    """Every row of those keys and perhaps others, as far as a server can pick them with SQL of a bounded size."""
    rows = plan.relations[side].only(columns) if columns else plan.needed(plan.relations[side], side)
    if rows.engine.is_local:
        return rows
    texts = [{key[index] for key in keys} for index in range(len(plan.keys))]
    room = _MOST_LISTED
    for pair, wanted in sorted(zip(plan.keys, texts, strict=True), key=lambda each: -len(each[1])):
        own, is_listed = pair.operands(plan.relations)[side], len(wanted) <= room
        if (condition := _among(own, wanted, is_listed=is_listed)) is not None:
            is_null = [sql("$cell IS NULL", cell=own.value)] * (None in wanted)
            rows, room = rows.where(any_of([condition, *is_null])), room - len(wanted) * is_listed
    return rows


def _among(own: Operand, wanted: set[str | None], *, is_listed: bool) -> Node | None:
    engine, pair = own.engine, own.type_pair
    if pair.as_json or pair.zone or pair.converts or pair.reads_text:
        return None
    if pair.own.kind is Kind.INTEGER and pair.own.native.lower().partition("(")[0] != "bit":
        integers = sorted(
            int(text) for text in wanted if text and text.removeprefix("-").isdecimal() and text.isascii()
        )
        if not integers:
            return sql("1 = 0")
        if is_listed:
            return engine.among(own.value, integers)
        return sql("$key BETWEEN $low AND $high", key=own.value, low=number(integers[0]), high=number(integers[-1]))
    if not is_listed or pair.rule.ignore_case or pair.own.kind not in (Kind.TEXT, *_PRINTED_ALIKE):
        return None
    try:
        printed = plain_text(engine, own.value, pair)
    except NoPortableFormError:
        return None
    texts = {text or "" for text in wanted}
    for space in WHITESPACE if pair.rule.trim else "":
        printed = sql("REPLACE($text, $space, '')", text=printed, space=string(space))
        texts = {text.replace(space, "") for text in texts}
    digests = {engine.digest_of(text) % 2**_DIGEST_BITS for text in texts}
    return engine.among(engine.low_bits(engine.digest(printed), _DIGEST_BITS), sorted(digests))


def rows_to_move(plan: ComparisonPlan, keys: Sequence[ExactKey]) -> tuple[int, int]:
    def count(side: int) -> int:
        return 0 if plan.relations[side].engine.is_local else near_keys(plan, keys, side).count_rows()

    return plan.on_both(count)


def fetch_keys(plan: ComparisonPlan, keys: Sequence[ExactKey], sides: Sequence[int] = (SOURCE, TARGET)) -> Relations:
    """Just those keys' rows, in the workspace. A side that is not asked for has none."""

    def arrived(side: int) -> Relation:
        rows = (
            near_keys(plan, keys, side)
            if side in sides
            else plan.needed(plan.relations[side], side).where(sql("1 = 0"))
        )
        return rows if rows.engine.is_local else pull(rows)

    source, target = map(pull, only_keys(plan, plan.on_both(arrived), keys))
    return source, target


def only_keys(plan: ComparisonPlan, local: Relations, keys: Sequence[ExactKey]) -> Relations:
    names = [exact_column(index) for index in range(len(plan.keys))]
    listed = load_texts(plan.session, [Column(name, TEXT) for name in names], [keys], "the differing keys")

    def kept(side: int) -> Relation:
        texts = list(_texts(plan, local, side))[: len(names)]
        # Under names that no column of the user's is likely to have, since the texts name theirs bare.
        theirs = [f"integrity key {index}" for index in range(len(names))]
        wanted = listed.derive([(Column(new, TEXT), column(old)) for old, new in zip(names, theirs, strict=True)])
        same = all_of(
            sql("$text IS NOT DISTINCT FROM $key", text=text, key=column(name, "k"))
            for text, name in zip(texts, theirs, strict=True)
        )
        template = "(SELECT t.* FROM $rows SEMI JOIN $wanted ON $same)"
        return replace(
            local[side], source=sql(template, rows=local[side].aliased(), wanted=wanted.aliased("k"), same=same)
        )

    return kept(SOURCE), kept(TARGET)


def key_states(plan: ComparisonPlan, local: Relations, side: int) -> States:
    """Of each key that the side has."""
    rows, texts = local[side], list(_texts(plan, local, side))
    keys = [aliased(text, exact_column(index)) for index, text in enumerate(texts[: len(plan.keys)])]
    query = sql(
        "SELECT $keys, COUNT(*), SUM(mark) FROM (SELECT $named, $mark AS mark FROM $rows) AS marked GROUP BY $keys",
        keys=exact_cells(plan.keys),
        named=keys,
        mark=rows.engine.portable_hash(texts),
        rows=rows.aliased(),
    )
    return {tuple(row[:-2]): KeyState(*row[-2:]) for row in rows.engine.rows(query)}


def _texts(plan: ComparisonPlan, local: Relations, side: int) -> Iterator[Node]:
    for pair in plan.pairs:
        own = pair.operands(local)[side]
        yield equality_text(own.engine, own.value, own.type_pair)
