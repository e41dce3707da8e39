"""What a repair's task and a sync's share: plan, and write only what the Variable or an approver lets through."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from airflow.providers.common.compat.sdk import AirflowFailException, redact

from ..hooks import resolve_location
from ..model.errors import InputError, IntegrityError, RefusedError
from ..model.listing import listed
from ..plugin.link import is_mapped
from .approval_form import Question, form_body, form_url, hashed, open_form, page_url, wait_for_answer
from .approvers import Approver, UnapprovedError, read_approvers, read_timeout, who_approved
from .arguments import as_callbacks, as_flag, as_text, location_or_connection
from .base import IntegrityOperator
from .interlock_variable import Interlock, require_manual_run

if TYPE_CHECKING:
    from airflow.sdk import Context

    from ..api.records import OnRecord
    from ..model.change_result import ChangeResult, Record
    from .publisher import Publisher

_OUTPUTS = ("report_dir", "decisions_out", "rows_out")


class PlanOperator(IntegrityOperator):
    """A task that plans a change. It writes only when asked to, and only what was approved by its digest.

    :param apply: apply the plan, once it is approved.
    :param undo: the digest of a plan to undo, once that is approved. `last` is these tables' latest.
    :param interlock_variable: the Airflow Variable that approves, by holding `DIGEST` or `undo:DIGEST`.
    :param approvers: or the users who may approve in Airflow's form: ids, or dicts of `id` and `name`.
    :param approval_timeout: how long they have, as a timedelta or in seconds.
    :param on_approval_request_callback: a callable or notifier, or a list of them, that tells them.
    :param dialect: the SQL dialect to print the script in.
    :param write_conn_id: the connection that does the writing, if it is not the one that reads.
    :param undo_schema: where the before-images and the record of changes are kept.
    :param skip_changed: when undoing, leave out keys that have changed since.
    :param allow_untested_engine: write to an engine that was tried only on an emulator.
    """

    template_fields: Sequence[str] = (
        *("apply", "undo", "interlock_variable", "dialect", "write_conn_id", "undo_schema", "skip_changed"),
        *IntegrityOperator.template_fields,
    )
    ui_color = "#f6e3c5"
    kind: ClassVar[str]
    """Of its results."""

    def __init__(
        self,
        *,
        apply: bool | str = False,
        undo: str | None = None,
        interlock_variable: str = "integrity_allow_apply",
        approvers: Sequence[str | Approver] | None = None,
        approval_timeout: timedelta | float | None = None,
        on_approval_request_callback: Callable[[Any], object] | Sequence[Callable[[Any], object]] | None = None,
        dialect: str | None = None,
        write_conn_id: str | None = None,
        undo_schema: str | None = None,
        skip_changed: bool | str = False,
        allow_untested_engine: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        # Read here too, so that a mistake shows when the DAG is parsed.
        callbacks = as_callbacks("on_approval_request_callback", on_approval_request_callback)
        timeout = read_timeout(approval_timeout)
        if not read_approvers(approvers) and (timeout or callbacks):
            raise ValueError("approval_timeout and on_approval_request_callback need approvers.")
        self.apply = apply
        self.undo = undo
        self.interlock_variable = interlock_variable
        self.approvers = approvers
        self.approval_timeout = approval_timeout
        self.on_approval_request_callback = on_approval_request_callback
        self.dialect = dialect
        self.write_conn_id = write_conn_id
        self.undo_schema = undo_schema
        self.skip_changed = skip_changed
        self.allow_untested_engine = allow_untested_engine
        self._answer: tuple[Question, dict[str, Any]] | None = None

    @property
    def subject(self) -> str:
        """What is changed, for a list."""
        raise NotImplementedError

    def plan_change(self, context: Context, **options: Any) -> ChangeResult:
        raise NotImplementedError

    def apply_change(self, context: Context, **options: Any) -> ChangeResult:
        raise NotImplementedError

    def undo_change(self, digest: str, **options: Any) -> ChangeResult:
        raise NotImplementedError

    def read_records(self, **options: Any) -> OnRecord:
        raise NotImplementedError

    def render_template(self, content: Any, *args: Any, **kwargs: Any) -> Any:
        if content is self.undo and isinstance(content, str):
            # With `render_template_as_native_obj`, a digest such as 1234567e8901 would be read as a number.
            return str(super().render_template(f"undo:{content}", *args, **kwargs)).removeprefix("undo:")
        return super().render_template(content, *args, **kwargs)

    def answered(self, context: Context, question: dict[str, Any], event: dict[str, Any]) -> dict[str, Any]:
        """Where Airflow resumes the task after its wait, in the same try."""
        self._answer = Question(**question), event
        return self.execute(context)

    def perform(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        publisher.subject = self.subject
        if approvers := self._declared_approvers():
            publisher.approvers = [approver["name"] for approver in approvers]
        else:
            publisher.interlock = self.interlock_variable
        if self._answer:
            return self._act_on_answer(context, publisher, *self._answer)
        apply, undo = as_flag("apply", self.apply), as_text(self.undo)
        if apply and undo:
            raise InputError("Give apply or undo, not both.")
        if not (apply or undo):
            plan = self.plan_change(context, dialect=as_text(self.dialect), **self._options(context))
            return self._publish_plan(publisher, plan)
        if approvers:
            return self._ask_to_undo(context, publisher, undo) if undo else self._ask_to_apply(context, publisher)
        require_manual_run(context["dag_run"], self.kind)
        return self._by_variable(context, publisher, undo)

    # Approval by the Variable

    def _by_variable(self, context: Context, publisher: Publisher, undo: str | None) -> dict[str, Any]:
        run, approval = context["dag_run"], self._interlock.read()
        actor = f"{getattr(run, 'triggering_user_name', None) or 'Airflow'} in {run.dag_id}/{run.run_id}"
        again = "Then clear this task, or trigger the DAG again."
        if undo:
            digest = self._digest_to_undo(context, undo)
            if approval != (needed := f"undo:{digest}"):
                raise RefusedError(
                    f"The undo is not approved. To approve it: {self._interlock.command(needed)}\n{again}"
                )
            result = self._undo(context, digest, actor)
        else:
            result = self._apply(context, approval, actor)
            # A digest that was used says nothing of damage that has come since.
            if result.already_done and (plan := self._apply(context, None, None)).action == "plan":
                plan.warnings.append(f"The Variable holds {result.digest}, which has been applied. This plan is new.")
                result = plan
            if result.action == "plan":
                self._publish_plan(publisher, result)
                _require_applicable(result)
                raise AirflowFailException(
                    f"Refused: the Variable {self.interlock_variable} does not hold this plan's digest. Nothing was"
                    f" changed. To approve the plan: {self._interlock.command(result.digest)}\n{again}"
                )
            needed = result.digest
        payload = self._publish_done(publisher, result)
        # Cleared last: a retry needs the approval to find the change on record, and report that.
        if not self._interlock.clear(needed):
            self.log.warning(
                "The Variable %s could not be cleared: remove it where it is set. Its digest is good only once.",
                self.interlock_variable,
            )
        return payload

    @property
    def _interlock(self) -> Interlock:
        return Interlock(self.interlock_variable)

    # Approval in Airflow's form

    def _declared_approvers(self) -> list[Approver]:
        """A mapped task's other arguments may come from XCom, and so from whoever triggers the run."""
        approvers, task = read_approvers(self.approvers), self.dag.get_task(self.task_id)
        if (partial := getattr(task, "partial_kwargs", None)) is not None:
            defaults = self.dag.default_args | getattr(task.task_group, "default_args", {})
            if approvers != read_approvers(partial.get("approvers", defaults.get("approvers"))):
                raise InputError("A mapped task takes its approvers from partial(), and not from what it expands on.")
        return approvers

    def _ask_to_apply(self, context: Context, publisher: Publisher) -> dict[str, Any]:
        # A later try plans too: the run may have been cleared, and its load have done new damage.
        plan = self._apply(context, None, None)
        earlier = self._applied_earlier(context)
        if plan.action != "plan":  # there is nothing to apply
            return self._publish_done(publisher, earlier or plan)
        if earlier:
            plan.warnings.append(f"An earlier try applied {self.kind} {earlier.digest}. This plan is new.")
        self._publish_plan(publisher, plan)
        _require_applicable(plan)
        question = Question(plan.digest, f"{self.kind} {plan.digest}", self._arguments())
        where = getattr(plan, "target", plan.database)
        subject = f"Apply {question.what} to {where}? Rows to change: {plan.rows_changed:,}"
        lead = "Approve writes this plan and no other. If its rows have changed by then, nothing is written."
        return self._ask(context, publisher, plan, question, subject, form=(lead, self._summary(plan)))

    def _applied_earlier(self, context: Context) -> ChangeResult | None:
        if context["ti"].try_number > 1:
            found = self.read_records(**self._options(context))
            for record in found.records:
                if record.action == "apply" and _is_own(record, context) and found.latest(record.digest) == record:
                    return self._as_result(record, found)
        return None

    def _ask_to_undo(self, context: Context, publisher: Publisher, undo: str) -> dict[str, Any]:
        digest, found = self._digest_to_undo(context, undo), self.read_records(**self._options(context))
        if (latest := found.latest(digest)) is None:
            raise InputError(f"No {self.kind} {digest} of these tables is on record. Check undo_schema.")
        if digest in found.undone or (latest.action == "undo" and _is_own(latest, context)):
            return self._publish_done(publisher, self._as_result(latest, found))
        records = [record for record in found.records if record.digest == digest]
        question = Question(digest, f"the undo of {self.kind} {digest}", self._arguments(found))
        where = f"{listed(found.tables[digest])} in {found.database}"
        shown = self._model(action="undo", digest=digest, previous=latest, database=found.database)
        shown.mark_request("waiting", f"nothing has been restored in {listed(found.tables[digest])}.")
        publisher.publish(shown)
        changed = "are left as they are" if as_flag("skip_changed", self.skip_changed) else "stop the whole undo"
        lead = f"Approve puts back the rows that this {self.kind} changed. Keys that have changed since {changed}."
        history = [f"{one.at}  {one.action} by {one.actor}, rows: {one.rows_changed:,}" for one in records]
        subject = f"Undo {self.kind} {digest} of {where}? Rows that it changed: {records[0].rows_changed:,}"
        return self._ask(context, publisher, shown, question, subject, form=(lead, [where, *history]))

    def _ask(
        self,
        context: Context,
        publisher: Publisher,
        shown: ChangeResult,
        question: Question,
        subject: str,
        form: tuple[str, list[str]],
    ) -> NoReturn:
        from ..report.escaping import printable

        ti, (lead, summary) = context["ti"], form
        body = form_body(lead, page_url(ti), "\n".join(map(printable, summary)))
        with _refusal_told_on(shown, publisher):
            open_form(ti, question, read_approvers(self.approvers), printable(subject), body)
        self.log.info("Waiting for %s to approve %s: %s", " or ".join(publisher.approvers), question.what, form_url(ti))
        told = {**publisher.outcome, "question": subject, "digest": question.digest, "approval_url": form_url(ti)}
        for callback in as_callbacks("on_approval_request_callback", self.on_approval_request_callback):
            try:
                callback({**context, "integrity": told})
            except Exception:  # the form is open all the same
                self.log.exception("on_approval_request_callback failed")
        wait_for_answer(self, ti, question, read_timeout(self.approval_timeout))

    def _act_on_answer(
        self, context: Context, publisher: Publisher, question: Question, event: dict[str, Any]
    ) -> dict[str, Any]:
        with _refusal_told_on(_page_shown(publisher, question), publisher):
            name = who_approved(event, read_approvers(self.approvers), question.what)
            self.log.info("%s approved %s.", name, question.what)
            result = self._write_approved(context, question, name)
        return self._publish_done(publisher, result)

    def _write_approved(self, context: Context, question: Question, name: str) -> ChangeResult:
        actor = f"{name} in {_place(context)}"
        question.require_same(self._arguments())
        if as_text(self.undo):
            question.require_same(self._arguments(self.read_records(**self._options(context))))
            return self._undo(context, question.digest, actor)
        result = self._apply(context, question.digest, actor)
        stale = f"{name} approved {question.what}, but it has gone stale"
        if result.action == "plan":
            why = "its rows or the record of changes are no longer as they were."
            if result.digest == question.digest:
                why = " ".join(getattr(result, "cannot_apply", ()))
            message = f"{stale}: {why} Nothing was changed. Trigger a new run for a new plan."
            raise UnapprovedError("stale", message, name)
        if not result.applied:
            result.warnings.append(f"{stale}, and was not applied: there is no longer anything to change.")
        return result

    def _arguments(self, found: OnRecord | None = None) -> dict[str, str]:
        """Those that bear on what is written. An undo has no new digest to tie it to a database, so that is added."""
        names = [name for name in (*self.template_fields, "allow_untested_engine") if name not in _OUTPUTS]
        database = {"The database": hashed(found.database)} if found else {}
        return {name: hashed(getattr(self, name)) for name in names} | database

    def _summary(self, plan: ChangeResult) -> list[str]:
        from .. import report

        return report.render_text(plan, disclose=self.disclose, top=3).splitlines()

    @property
    def _model(self) -> Callable[..., ChangeResult]:
        from ..model.repair_result import RepairResult
        from ..model.sync_result import SyncResult

        return SyncResult if self.kind == "sync" else RepairResult

    def _as_result(self, record: Record, found: OnRecord) -> ChangeResult:
        result = self._model(action=record.action, digest=record.digest, previous=record, database=found.database)
        result.applied, result.undone, result.already_done = record.action == "apply", record.action == "undo", True
        return result

    # Planning and writing

    def _options(self, context: Context) -> dict[str, Any]:
        return {"undo_schema": as_text(self.undo_schema), "settings": self.settings(context)}

    def _write_options(self, context: Context) -> dict[str, Any]:
        return self._options(context) | {
            "write_database": resolve_location(location_or_connection(None, as_text(self.write_conn_id))),
            "allow_untested_engine": as_flag("allow_untested_engine", self.allow_untested_engine),
        }

    def _apply(self, context: Context, approval: str | None, actor: str | None) -> ChangeResult:
        """The outcome or, if it is not approved, the plan."""
        from ..model.change_result import NotApprovedError

        options = self._write_options(context) | {"dialect": as_text(self.dialect)}
        try:
            return self.apply_change(context, approval=approval, actor=actor, **options)
        except NotApprovedError as refusal:
            plan: ChangeResult = refusal.plan
            return plan

    def _undo(self, context: Context, digest: str, actor: str) -> ChangeResult:
        options = self._write_options(context) | {"skip_changed": as_flag("skip_changed", self.skip_changed)}
        return self.undo_change(digest, approval=f"undo:{digest}", actor=actor, **options)

    def _digest_to_undo(self, context: Context, undo: str) -> str:
        """The last apply stays the last once it is undone, so that a retry does not go on to the one before it."""
        from ..changes.plan import DIGEST_DIGITS

        if re.fullmatch(f"[0-9a-f]{{{DIGEST_DIGITS}}}", undo.lower()):
            return undo.lower()
        if undo.lower() != "last":
            raise InputError(f"undo takes a digest of {DIGEST_DIGITS} hexadecimal digits, or `last`, not {undo!r}.")
        found = self.read_records(**self._options(context))
        if not (applied := [record.digest for record in found.records if record.action == "apply"]):
            raise InputError(f"No {self.kind} of these tables is on record, so there is nothing to undo.")
        last, standing = applied[-1], [digest for digest in applied if digest not in found.undone]
        undone = found.latest(last) if last in found.undone else None
        if undone and standing and not self._wrote(undone, context):
            raise InputError(
                f"The last {self.kind}, {last}, was undone at {undone.at}. Nothing was changed."
                f" To undo the one before it, give its digest: {standing[-1]}"
            )
        return last

    def _wrote(self, undo: Record, context: Context) -> bool:
        """Whether this is a retry of that undo. The Variable is cleared only once an undo has been reported."""
        if self.approvers:
            return _is_own(undo, context)
        return self._interlock.read() == f"undo:{undo.digest}"

    def _publish_plan(self, publisher: Publisher, plan: Any) -> dict[str, Any]:
        payload = publisher.publish(plan)
        if plan.steps and plan.sql:
            publisher.store_script(plan.sql)
        if plan.steps and not plan.cannot_apply and not self.approvers:
            self.log.info("To approve this plan: %s", self._interlock.command(plan.digest))
        return payload

    def _publish_done(self, publisher: Publisher, result: ChangeResult) -> dict[str, Any]:
        if result.applied or result.undone:
            done = "undone" if result.undone else "applied"
            publisher.already_done = f"{self.kind.capitalize()} {result.digest} was {done}, but the task then failed."
        return publisher.publish(result)


def _page_shown(publisher: Publisher, question: Question) -> ChangeResult | None:
    """The report that this try stored before its wait. It serves only to tell of a refusal."""
    from .. import report
    from ..model.change_result import ChangeResult

    try:
        shown = report.load_report(publisher.path) if publisher.path else None
    except IntegrityError:  # the worker that resumes may not be the one that asked
        return None
    return shown if isinstance(shown, ChangeResult) and shown.digest == question.digest else None


@contextmanager
def _refusal_told_on(shown: ChangeResult | None, publisher: Publisher) -> Iterator[None]:
    """Keeps the plan as the task's page, under the reason why it was not written."""
    from ..plugin.outcome import CHANGE_KEY, change_of

    try:
        yield
    except RefusedError as error:
        if shown is None or error.detail:
            raise
        ended = error if isinstance(error, UnapprovedError) else UnapprovedError("refused", error.message)
        shown.mark_request(ended.state, message := str(redact(error.message)))
        publisher.publish(shown)
        if change := change_of(shown, publisher.ti.try_number):
            publisher.ti.xcom_push(
                key=CHANGE_KEY, value=change | {"action": ended.state, "actor": ended.by or "Airflow"}
            )
        raise AirflowFailException(message) from None


def _require_applicable(plan: Any) -> None:
    if plan.cannot_apply:
        raise AirflowFailException(
            f"This plan cannot be applied: {' '.join(plan.cannot_apply)} Nothing was changed."
            " Its script can be reviewed and run by hand."
        )


def _place(context: Context) -> str:
    ti = context["ti"]
    return f"{ti.dag_id}/{ti.run_id}/{ti.task_id}" + f"[{ti.map_index}]" * is_mapped(ti)


def _is_own(record: Record, context: Context) -> bool:
    """Whether an earlier try of this task wrote it."""
    return record.actor.endswith(f" in {_place(context)}")
