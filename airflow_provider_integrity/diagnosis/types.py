"""Each type's extreme values: their texts and hashes on the server, and their trip to the workspace."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from ..model.doctor_result import DoctorCheck, Status, WrongAnswer
from ..model.errors import IntegrityError, RefusedError
from ..probe.engines.base import Engine
from ..probe.known_answers.examination import Marks, examine, is_failure
from ..probe.known_answers.inline_rows import inline_rows
from ..probe.known_answers.questions import EXTRAS, Miss, Topic
from ..probe.known_answers.samples import means, samples
from ..probe.relation import Relation
from ..probe.sql import Node, number, sql, verbatim
from ..probe.types import ColumnType, Kind, NoPortableFormError
from ..probe.workspace.casts import read_text
from ..probe.workspace.transfer import pull

STANDARD_TYPES = {
    "BOOLEAN": ColumnType(Kind.BOOLEAN),
    "SMALLINT": ColumnType(Kind.INTEGER, precision=5, scale=0),
    "INTEGER": ColumnType(Kind.INTEGER, precision=10, scale=0),
    "BIGINT": ColumnType(Kind.INTEGER, precision=19, scale=0),
    "DECIMAL(4,4)": ColumnType(Kind.DECIMAL, precision=4, scale=4),
    "DECIMAL(9,2)": ColumnType(Kind.DECIMAL, precision=9, scale=2),
    "DECIMAL(38,10)": ColumnType(Kind.DECIMAL, precision=38, scale=10),
    "DOUBLE": ColumnType(Kind.FLOAT),
    "VARCHAR(30)": ColumnType(Kind.TEXT),
    "VARBINARY": ColumnType(Kind.BINARY),
    "DATE": ColumnType(Kind.DATE),
    "TIME(6)": ColumnType(Kind.TIME, precision=6),
    "TIMESTAMP(6)": ColumnType(Kind.TIMESTAMP, precision=6),
    "TIMESTAMPTZ(6)": ColumnType(Kind.TIMESTAMP, precision=6, zoned=True),
}
"""In DuckDB's spelling, which sqlglot translates."""
_ARRIVAL = "arrival in the workspace"
_MOST_WRONG = 8
_LONGEST = 120


def check_types(engine: Engine) -> Iterator[DoctorCheck]:
    standard = {engine.render(exp.DataType.build(name, dialect="duckdb")): of for name, of in STANDARD_TYPES.items()}
    for name in standard if engine.is_streamed else engine.sample_types or standard:
        engine.session.progress(f"Checking {name}")
        try:
            null = engine.native("CAST(NULL AS {type})", type=verbatim(name))
            # Beside a number, since VALUES would spread a lone struct over several columns.
            _, described = engine.describe(inline_rows(engine, {"n": [number(0)], "v": [null]}).aliased())
        except IntegrityError as error:
            yield DoctorCheck(
                name=name, status="skipped", note=f"The server lacks it: a cast to it gave {error_words(error)}"
            )
            continue
        if engine.is_streamed:
            yield _streamed(engine, name, replace(standard[name], native=name))
        else:
            yield _computed(engine, name, described.type)


def check_hashes(engine: Engine) -> DoctorCheck:
    topic = Topic(extras=EXTRAS)
    if engine.is_streamed:
        return DoctorCheck(name=str(topic), status="skipped", note="A streamed engine computes none.")
    marks = examine(engine, [topic])[topic]
    return graded(str(topic), marks.misses, len(marks.checks), note=f"Tried: {', '.join(marks.checks)}.")


def graded(name: str, misses: Sequence[Miss], answers: int, *, slow: bool = False, note: str = "") -> DoctorCheck:
    firsts = list({miss.check: miss for miss in reversed(misses)}.values())[::-1]
    shown = [*firsts, *(miss for miss in misses if miss not in firsts)][:_MOST_WRONG]
    wrong = [
        WrongAnswer(check=check, value=_short(value), expected=_short(expected), got=_short(got))
        for check, value, expected, got in shown
    ]
    status: Status = "wrong" if misses else "slow" if slow else "works"
    return DoctorCheck(name=name, status=status, note=note, answers=answers, wrong=wrong)


def _short(answer: object) -> str | None:
    if answer is None:
        return None
    text = str(answer) if isinstance(answer, str | int) else repr(answer)
    most = _LONGEST * (4 if text.startswith("an error") else 1)
    return text if len(text) <= most else f"{text[: most - 40]}...{text[-16:]} ({len(text):,} long)"


def error_words(error: IntegrityError) -> str:
    """The words of an error that is the server's answer. Any other ends the run."""
    if not (is_failure(error) or isinstance(error, RefusedError)):
        raise error
    return _short(f"an error: {error}") or ""


def _computed(engine: Engine, name: str, of: ColumnType) -> DoctorCheck:
    topic = Topic(of, extras=frozenset({"hash"}))
    marks = examine(engine, [topic])[topic]
    if not marks.checks:
        return DoctorCheck(name=name, status="skipped", note="There are no known answers for it on this engine.")
    misses = [*marks.misses, *(_arrival(engine, of, marks) if marks.travels else ())]
    notes = [
        "It has no canonical text here, so a reconcile fetches its rows." * (not marks.is_hashed),
        _not_held(marks.lacks),
    ]
    answers = (len(marks.values) + 1) * (len(marks.checks) + 1)
    return graded(name, misses, answers, slow=not marks.is_hashed, note=" ".join(filter(None, notes)))


def _not_held(texts: Sequence[str]) -> str:
    brief = [text if len(text) < 40 else f"{text[:12]}..." for text in texts]
    return f"Not tried, as the server changes or rejects them: {', '.join(map(repr, brief))}." if texts else ""


def _arrival(engine: Engine, of: ColumnType, marks: Marks) -> list[Miss]:
    try:
        rows = _pulled(engine, {"v": [engine.literal(text, of) for text in marks.values]}, of)
    except IntegrityError as error:
        return [Miss(_ARRIVAL, None, "the rows", error_words(error))]
    arrived = _texts(rows, "v", of)
    if len(arrived) != len(marks.values) + 1:
        return [Miss(_ARRIVAL, None, f"{len(marks.values) + 1} rows", f"{len(arrived)} rows")]
    pairs = zip([*marks.values, None], arrived, strict=True)
    return [Miss(_ARRIVAL, text, text, got) for text, got in pairs if not means(got, text, of)]


def _pulled(engine: Engine, columns: dict[str, Sequence[Node]], of: ColumnType) -> Relation:
    """With a row of NULLs at the end."""
    counter = [number(at) for at in range(len(columns["v"]) + 1)]
    inline = inline_rows(engine, {"n": counter, **columns})
    rows = engine.relation(inline.source, inline.label)
    if not engine.is_streamed:  # a literal may be of a wider type than the column that it stands for
        rows = replace(rows, columns=(rows.columns[0], replace(rows.columns[1], type=of)))
    return pull(rows)


def _texts(rows: Relation, name: str, meant: ColumnType | None = None) -> list[str | None]:
    """In the order of `n`. As in a reconcile, text is read as the type that it is compared with."""
    local, of = rows.engine, rows.column(name).type
    text = local.text(rows.cell(name), of)
    if meant and of.kind is Kind.TEXT and meant.kind not in (Kind.TEXT, Kind.BINARY):
        text = sql("COALESCE($read, $text)", read=read_text(local, text, meant), text=text)
    found = local.rows(rows.select([rows.cell("n"), text]))
    return [text for _, text in sorted(found, key=lambda row: int(row[0]))]


def _streamed(engine: Engine, name: str, of: ColumnType) -> DoctorCheck:
    """Only the driver is on trial. The server's own text of a value tells whether it held the sample at all."""
    literals = {}
    for sample in samples(of):
        with suppress(NoPortableFormError):
            literals[sample.text] = engine.literal(sample.text, of)
    found = _fetched(engine, literals, of)
    if isinstance(found, str):
        each = [_fetched(engine, {text: literal}, of) for text, literal in literals.items()]
        if all(isinstance(one, str) for one in each):
            return DoctorCheck(name=name, status="skipped", note=f"Each value of it gave {found}")
        found = {text: pair for one in each if not isinstance(one, str) for text, pair in one.items()}
    held = {text: got for text, (got, printed) in found.items() if got == text or not _is_other(printed, text, of)}
    if len(held) * 2 < len(literals) and all(got == text for text, got in held.items()):
        return DoctorCheck(name=name, status="skipped", note="The server lacks it: a cast to it changes the values.")
    misses = [Miss(_ARRIVAL, text, text, got) for text, got in held.items() if got != text]
    return graded(name, misses, len(held), slow=True, note=_not_held([text for text in literals if text not in held]))


def _fetched(engine: Engine, literals: dict[str, Node], of: ColumnType) -> dict[str, tuple[str | None, ...]] | str:
    """For each sample, what arrived and how the server prints it. Or else the words of an error."""
    printed = [sql("CAST($value AS VARCHAR(400))", value=literal) for literal in literals.values()]
    try:
        rows = _pulled(engine, {"v": list(literals.values()), "printed": printed}, of)
    except IntegrityError as error:
        return error_words(error)
    return dict(zip(literals, zip(_texts(rows, "v", of), _texts(rows, "printed", of), strict=True), strict=False))


def _is_other(printed: str | None, text: str, of: ColumnType) -> bool:
    """Whether the server prints another value than the sample. It prints floats and bytes in ways of its own."""
    if of.kind is Kind.FLOAT and printed not in (None, "0"):
        return False
    return printed != text and of.kind is not Kind.BINARY
