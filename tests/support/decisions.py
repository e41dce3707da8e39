"""Shorthand for writing a decisions file and making choices in it."""

import yaml

from tests.support.repairs import Warehouse


def written(warehouse: Warehouse, folder, **options):
    """The file's content, as a program would load it."""
    path = folder / "left.yml"
    warehouse.plan(decisions_out=path, **options)
    return yaml.safe_load(path.read_text())


def choosing(warehouse, folder, **choices):
    """The decisions, with a choice for each named cause. All of those must be there."""
    decisions = written(warehouse, folder)
    groups = {group["cause"]: group for group in decisions["groups"]}
    for cause, choice in choices.items():
        groups[cause]["choice"] = choice
    return decisions


def by_hand(warehouse, folder, *lines):
    """The decisions, with these choices on the first finding."""
    decisions = written(warehouse, folder)
    findings = decisions["groups"][0]["findings"]
    findings[:1] = [findings[0] | line for line in lines]
    return decisions


def repair_and_undo(warehouse, decisions):
    """The result and the tables' rows after the repair, which is then undone exactly."""
    before = warehouse.state()
    result = warehouse.repair(decisions=decisions)
    after = warehouse.state()
    assert result.applied, [finding.reason for finding in result.left]
    assert warehouse.undo(result.digest).rows_changed == result.rows_changed
    assert warehouse.state() == before
    return result, after
