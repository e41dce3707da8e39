"""Put questions to an engine in one query. If that fails, ask in smaller parts until the fault is found."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ...model.errors import EngineError, InputError, IntegrityError
from ..engines.base import Engine
from ..sql import Node, column, number, numbered, sql
from ..types import INSTANTS, NUMBERS, Column, ColumnType, Kind, NoPortableFormError
from .inline_rows import inline_rows
from .questions import CANONICAL_TEXT, TRANSPORT, Miss, Question, Topic
from .samples import Sample, means

_ROUNDED = NUMBERS | INSTANTS | {Kind.TIME, Kind.INTERVAL}
"""A server may store the nearest value that it has in place of a sample."""
_MOST_TOPICS = 150
"""In one query. Each takes up to seven columns, and servers allow little more than a thousand."""
_HELD = "held"
_COUNTER = ColumnType(Kind.INTEGER, "", 10, 0)


@dataclass
class Marks:
    """How an engine did on one topic."""

    values: list[str] = field(default_factory=list)
    """The samples that it was judged on."""
    lacks: list[str] = field(default_factory=list)
    """The optional ones that the server cannot hold."""
    checks: list[str] = field(default_factory=list)
    misses: list[Miss] = field(default_factory=list)

    @property
    def travels(self) -> bool:
        """Whether its values are shown to reach the workspace unchanged."""
        return TRANSPORT in self.checks and all(miss.check != TRANSPORT for miss in self.misses)

    @property
    def is_hashed(self) -> bool:
        return CANONICAL_TEXT in self.checks


@dataclass(frozen=True)
class _Paper:
    topic: Topic
    literals: dict[Sample, Node]
    questions: list[Question]

    @property
    def texts(self) -> list[str | None]:
        return [*(sample.text for sample in self.literals), None]


_Answers = dict[str, Sequence[Any] | IntegrityError]
"""By check: an answer for each sample and then for NULL, or the error that came instead."""


def examine(engine: Engine, topics: Sequence[Topic]) -> dict[Topic, Marks]:
    """A topic with no samples gets empty marks. An error that another try may mend is raised."""
    marks = {topic: Marks() for topic in topics}
    papers = [paper for topic in marks if (paper := _paper(engine, topic)).literals]
    for start in range(0, len(papers), _MOST_TOPICS):
        for paper, answers in _sit(engine, papers[start : start + _MOST_TOPICS]):
            marks[paper.topic] = _marked(paper, answers)
    return marks


def is_failure(error: IntegrityError) -> bool:
    """Whether the server, or the translation for it, turned the SQL down."""
    return isinstance(error, EngineError | InputError) and not error.retryable


def _paper(engine: Engine, topic: Topic) -> _Paper:
    literals = {}
    for sample in topic.samples():
        with suppress(NoPortableFormError):
            literals[sample] = topic.literal(engine, sample.text)
    questions = [one for one in topic.questions(engine) if one.check == TRANSPORT or not engine.is_streamed]
    if topic.of and topic.of.kind in _ROUNDED and any(sample.optional for sample in literals):
        held = "CASE WHEN $v IS NOT NULL THEN DENSE_RANK() OVER (ORDER BY $v) END"
        questions.append(Question(_HELD, lambda value: sql(held, v=value), lambda *_: iter(())))
    return _Paper(topic, literals, questions)


def _sit(engine: Engine, papers: list[_Paper]) -> list[tuple[_Paper, _Answers]]:
    answers = _ask(engine, papers)
    if not isinstance(answers, IntegrityError):
        return list(zip(papers, answers, strict=True))
    if len(papers) > 1:
        half = len(papers) // 2
        return [*_sit(engine, papers[:half]), *_sit(engine, papers[half:])]
    return [_sit_in_parts(engine, papers[0])]


def _sit_in_parts(engine: Engine, paper: _Paper) -> tuple[_Paper, _Answers]:
    """An optional sample that raises an error would raise it in a table too, and so can pass for no other."""

    def only(kept: Sequence[Sample]) -> _Paper:
        return replace(paper, literals={sample: node for sample, node in paper.literals.items() if sample in kept})

    kept = [sample for sample in paper.literals if not sample.optional]
    rare = [sample for sample in paper.literals if sample.optional]
    if rare and not isinstance(answers := _ask(engine, [only(kept)]), IntegrityError):
        for sample in rare:
            if not isinstance(more := _ask(engine, [only([*kept, sample])]), IntegrityError):
                kept, answers = [*kept, sample], more
        return only(kept), answers[0]
    paper, each = only(kept), _Answers()
    for question in paper.questions:
        answer = _ask(engine, [replace(paper, questions=[question])])
        each |= {question.check: answer} if isinstance(answer, IntegrityError) else answer[0]
    return paper, each


def _ask(engine: Engine, papers: Sequence[_Paper]) -> list[_Answers] | IntegrityError:
    try:
        return _answers(engine, papers)
    except IntegrityError as error:
        if not is_failure(error):
            raise
        return error


def _answers(engine: Engine, papers: Sequence[_Paper]) -> list[_Answers]:
    asked: dict[tuple[int, str], Node] = {}
    for index, paper in enumerate(papers):
        for question in paper.questions:
            with suppress(NoPortableFormError):
                asked[index, question.check] = question.ask(column(f"v{index}", "t"))
    count = max(len(paper.texts) for paper in papers)
    columns: dict[str, Sequence[Node]] = {"n": [number(at) for at in range(count)]}
    columns |= {f"v{index}": list(paper.literals.values()) for index, paper in enumerate(papers)}
    inline = inline_rows(engine, columns)
    rows = _in_order(engine.rows(inline.select(numbered([column("n", "t"), *asked.values()]))), count)
    answers: list[_Answers] = [{} for _ in papers]
    for place, (index, check) in enumerate(asked, start=1):
        answers[index][check] = [row[place] for row in rows[: len(papers[index].texts)]]
    if type(engine).export is not Engine.export:  # its rows travel by a way of its own, which takes a second query
        typed = [(index, paper.topic.of) for index, paper in enumerate(papers) if (index, TRANSPORT) in asked]
        described = [Column("n", _COUNTER), *(Column(f"v{index}", of) for index, of in typed if of)]
        _, batches = engine.export(replace(inline, columns=tuple(described)).only(described))
        rows = _in_order([row for batch in batches for row in batch], count)
        for place, (index, _) in enumerate(typed, start=1):
            paper, exported = papers[index], [row[place] for row in rows[: len(papers[index].texts)]]
            assert paper.topic.of
            if not all(map(_arrives, exported, paper.texts, [paper.topic.of] * count)):
                answers[index][TRANSPORT] = exported
    return answers


def _arrives(got: object, text: str | None, of: ColumnType) -> bool:
    return means(got, text, of, any_spelling=True)


def _in_order(rows: Sequence[Sequence[Any]], count: int) -> list[Sequence[Any]]:
    by_number = {str(row[0]): row for row in rows}
    if len(rows) != count or by_number.keys() != set(map(str, range(count))):
        raise EngineError(f"Of {count} inline rows, {len(rows)} came back, or their numbers had changed.")
    return [by_number[str(at)] for at in range(count)]


def _marked(paper: _Paper, answers: _Answers) -> Marks:
    places = _held(paper, answers)
    texts = [paper.texts[at] for at in places]
    marks = Marks([text for text in texts if text is not None])
    marks.lacks = [sample.text for sample in paper.topic.samples() if sample.text not in marks.values]
    for question in paper.questions:
        if question.check == _HELD or (answer := answers.get(question.check)) is None:
            continue
        marks.checks.append(question.check)
        if isinstance(answer, IntegrityError):
            marks.misses.append(Miss(question.check, None, "an answer", f"an error: {answer}"))
        else:
            found = question.judge(texts, [answer[at] for at in places])
            marks.misses += [Miss(question.check, *miss) for miss in found]
    return marks


def _held(paper: _Paper, answers: _Answers) -> list[int]:
    """The rows to judge: not those whose optional sample the server itself takes for NULL, or for another."""
    places, ranks = list(range(len(paper.texts))), answers.get(_HELD)
    if ranks is None or isinstance(ranks, IntegrityError):
        return places
    shared = Counter(ranks)
    rare = {at for at, sample in enumerate(paper.literals) if sample.optional}
    return [at for at in places if at not in rare or (ranks[at] is not None and shared[ranks[at]] == 1)]
