"""What a task instance says of its tables now. An outcome outlives a clear, so it is weighed against the state."""

from typing import Literal, NamedTuple

from .metadata import Instance
from .outcome import TableOutcome

Group = Literal["divergent", "no_verdict", "pending", "match", "dropped"]
GROUPS: dict[Group, tuple[str, str]] = {
    "divergent": ("Divergent", "bad"),
    "no_verdict": ("No verdict", "warn"),
    "pending": ("Under way", "plain"),
    "match": ("Match", "good"),
    "dropped": ("No longer checked", "quiet"),
}
"""The word and tone of each, worst first."""
RANKS = {group: rank for rank, group in enumerate(GROUPS)}
WAITING = ("awaiting_input", "deferred")

_UNDER_WAY = {
    **dict.fromkeys(("scheduled", "queued"), ("Queued", "The task is about to run.")),
    **dict.fromkeys(("running", "restarting", "up_for_reschedule"), ("Running", "The task is running.")),
    **dict.fromkeys(WAITING, ("Waiting", "The task is waiting for an answer.")),
}
_NOT_RUN = {
    "upstream_failed": "A task upstream failed.",
    "skipped": "The task was skipped.",
    "removed": "The task was removed from the run.",
}
_NOTHING_MORE = TableOutcome()


class Standing(NamedTuple):
    group: Group
    word: str
    sentence: str
    table: TableOutcome = _NOTHING_MORE

    @property
    def tone(self) -> str:
        return GROUPS[self.group][1]


def obstacle(ti: Instance) -> Standing | None:
    """Why the instance has no outcome that counts, if so."""
    state, outcome = ti.state, ti.outcome
    if state in _UNDER_WAY:
        return Standing("pending", *_UNDER_WAY[state])
    is_current = outcome is not None and outcome.of_try in (None, ti.try_number)
    if state == "up_for_retry":
        said = outcome.headline if outcome and is_current else ""
        return Standing("no_verdict", "To be retried", f"Try {ti.try_number} failed. {said}".strip())
    if state in (None, *_NOT_RUN) or ti.superseded:
        why = _NOT_RUN.get(state or "") or (f"It was then marked {state}, with no new try." if state else "")
        if ti.try_number and (ti.superseded or state is None):
            return Standing("no_verdict", "Not run", f"Not run since it was cleared. {why}".strip())
        if state is None:
            return Standing("pending", "Not run yet", "The task has not started.")
        return Standing("no_verdict", "Not run", why)
    if not ti.try_number:
        return Standing("no_verdict", "Not run", f"The task was marked {state}, and never ran.")
    if outcome is None or not is_current:
        how = "was marked success" if state == "success" else "failed or was killed"
        return Standing("no_verdict", "No verdict", f"Try {ti.try_number} {how} before it wrote a result.")
    if state == "failed" and outcome.verdict == "match":
        sentence = f"Try {ti.try_number} found a match, but the task then failed or was marked failed."
        return Standing("no_verdict", "No verdict", sentence)
    return None


def standings(ti: Instance) -> list[Standing]:
    """One for each table, or one for the whole instance."""
    if (blocked := obstacle(ti)) or ti.outcome is None:
        return [blocked] if blocked else []
    outcome = ti.outcome
    tables = outcome.tables
    if not tables or (outcome.verdict != "match" and all(table.verdict == "match" for table in tables)):
        word, found, sentence = outcome.headline.partition(": ")
        only_new = word.startswith("MATCH on what is new")
        tables = [TableOutcome(verdict=outcome.verdict, only_new=only_new, summary=sentence if found else word)]
    return [_of_table(table) for table in tables]


def _of_table(table: TableOutcome) -> Standing:
    group: Group = table.verdict or "no_verdict"
    return Standing(
        group, "Nothing new" if table.only_new and group == "match" else GROUPS[group][0], table.summary, table
    )
