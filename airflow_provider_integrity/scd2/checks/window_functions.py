"""The columns by which several checks look from one version at the others of its key."""

OWN_WINDOW = ("start_at", "end_at")
_EARLIER = "OVER (PARTITION BY $key ORDER BY $in_order NULLS FIRST ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
_LIVE_END = "MAX(CASE WHEN start_at < end_at AND deleted = 0 THEN end_at END)"
# Only a version that covers some time has a window. The running maximum sees a long version that spans several.
PRIOR_END = {"prior_end": f"MAX(CASE WHEN start_at < end_at THEN end_at END) {_EARLIER}"}
PRIOR_LIVE_END = {"prior_live_end": f"{_LIVE_END} {_EARLIER}"}
LAST_LIVE_END = {"last_live_end": f"{_LIVE_END} OVER (PARTITION BY $key)"}
CURRENT_ROWS = {"current_rows": "SUM(CASE WHEN is_open + flagged > 0 THEN 1 ELSE 0 END) OVER (PARTITION BY $key)"}


def previous(*columns: str) -> dict[str, str]:
    """Columns of the version before, as `previous_NAME`."""
    return {f"previous_{c}": f"LAG({c}) OVER (PARTITION BY $key ORDER BY $in_order NULLS FIRST)" for c in columns}
