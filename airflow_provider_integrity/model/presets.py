"""What dbt, dlt and SQLMesh write when left at their defaults."""

from typing import Any, Literal

Preset = Literal["dbt", "dlt", "sqlmesh"]

PRESETS: dict[Preset, dict[str, str]] = {
    # dbt_updated_at is no `loaded_at`: it stays as it was when its row is closed.
    "dbt": {
        "valid_from": "dbt_valid_from",
        "valid_to": "dbt_valid_to",
        "surrogate_key": "dbt_scd_id",
        "deleted_flag": "dbt_is_deleted",
    },
    # _dlt_id is no surrogate key: it hashes the row, so it repeats when a member returns to an earlier state.
    "dlt": {"valid_from": "_dlt_valid_from", "valid_to": "_dlt_valid_to", "deletes": "closes_window"},
    "sqlmesh": {"valid_from": "valid_from", "valid_to": "valid_to"},
}


def with_preset(fields: dict[str, Any]) -> dict[str, Any]:
    """A dimension's fields, with its preset's in place of those that it leaves out."""
    preset = next((dict(PRESETS[name]) for name in PRESETS if name == fields.get("preset")), {})
    if fields.get("deletes") != "tombstone":
        preset.pop("deleted_flag", None)
    return preset | fields
