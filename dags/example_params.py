"""Checks of the examples' parameters. Without them, one that is misspelt or unused would leave the run green."""

from airflow.providers.common.compat.sdk import AirflowFailException

DIGEST = {
    "type": ["string", "null"],
    "pattern": "^([0-9a-fA-F]{12}|last)$",
    "description": "What to undo: its digest, or last.",
}


def refuse_unknown(context):
    """The `pre_execute` of each example's first task. Airflow itself accepts any name."""
    known = sorted(context["dag"].params)
    if unknown := sorted(set(context["dag_run"].conf or ()) - set(known)):
        raise AirflowFailException(f"This DAG has no parameter {unknown[0]!r}. It takes: {', '.join(known) or 'none'}.")


def refuse_unused(params, *, plans, undoes):
    """Some parameters shape a plan, and others an undo. Those of the action that was not chosen must be left out."""
    undoing = params["action"] == "undo"
    if unused := [name for name in (plans if undoing else undoes) if params[name]]:
        raise AirflowFailException(
            f"{unused[0]} is given, but the action {params['action']} does not use it. Nothing was changed."
            f" Choose the action {'plan or apply' if undoing else 'undo'}, or leave {unused[0]} out."
        )
    if undoing and not params["digest"]:
        raise AirflowFailException("To undo, give the digest, or `last` for the latest. Nothing was changed.")
