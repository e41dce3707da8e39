"""Lets a DAG map over `gate.output["divergent_partitions"]`. Airflow maps only over what a task returns."""

from collections.abc import Sequence
from typing import Any

from airflow.sdk import BaseOperator, Context, XComArg
from airflow.sdk.definitions.xcom_arg import PlainXComArg

from .branches import Branches

PARTITIONS_KEY = "divergent_partitions"


class PartitionListOperator(BaseOperator):
    """Returns a gate's `divergent_partitions`."""

    template_fields: Sequence[str] = ("partitions",)

    def __init__(self, *, partitions: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.partitions = partitions

    def execute(self, context: Context) -> Any:
        return self.partitions


class GateOutput(PlainXComArg):
    """A gate's `output`. To ask it for the partitions adds the task that returns them."""

    def __getitem__(self, item: str) -> XComArg:
        named, gate = super().__getitem__(item), self.operator
        if item != PARTITIONS_KEY:
            return named
        listing = _listing(gate) or PartitionListOperator(
            task_id=f"{gate.label}_{PARTITIONS_KEY}",
            partitions=named,
            dag=gate.dag,
            task_group=gate.task_group,
            do_xcom_push=True,
        )
        return listing.output


def with_listing(gate: BaseOperator, branches: Branches) -> Branches:
    """A branch that takes the partitions also follows the task that returns them."""
    if (listing := _listing(gate)) is None:
        return branches
    later = listing.get_flat_relatives(upstream=False)
    takers = {name for task in later for name in (task.task_id, *_group_ids(task.task_group))}
    return {verdict: [*ids, listing.task_id] if takers & {*ids} else ids for verdict, ids in branches.items()}


def _listing(gate: Any) -> PartitionListOperator | None:
    return next((task for task in gate.downstream_list if isinstance(task, PartitionListOperator)), None)


def _group_ids(group: Any) -> list[str]:
    return [group.group_id, *_group_ids(group.parent_group)] if group else []
