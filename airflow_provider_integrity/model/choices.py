"""What a person can choose for the findings that a repair leaves, and the causes that those are grouped by."""

from typing import Literal, NamedTuple

Choice = Literal[
    "leave",
    "keep_first",
    "keep_last",
    "drop_empty",
    "start_at_load",
    "fit",
    "extend_earlier",
    "extend_later",
    "reopen",
    "merge",
    "take_current",
    "keep",
    "drop",
    "set_window",
]
BY_HAND: tuple[Choice, ...] = ("keep", "drop", "set_window")
"""These name one version, so they go on a finding and not on a group."""

MEANINGS: dict[Choice, str] = {
    "leave": "Change nothing.",
    "keep_first": "Of versions that start together, keep the one loaded first. It takes over their time and facts.",
    "keep_last": "Of versions that start together, keep the one loaded last. It takes over their time and facts.",
    "drop_empty": "Delete the versions that cover no time. Their facts go to the version in force.",
    "start_at_load": "Start the version that was loaded later at its load, or where the older ones end.",
    "fit": "Trust the starts: each version lasts until the next starts, and the latest takes over what is left.",
    "extend_earlier": "Lengthen the version before a gap up to the next one.",
    "extend_later": "Start the version after a gap where the one before it ends.",
    "reopen": "Reopen the member's last version. The next load then adds any change that was lost.",
    "merge": "Merge touching versions into the earliest. It takes their facts and type 1 values, and nothing else.",
    "take_current": "Give every version the current one's value in the type 1 column.",
    "keep": "Keep the named version, of those that start with it. It takes over their time and facts.",
    "drop": "Delete the named version. The one before it takes over its time and facts.",
    "set_window": "Give the named version the window that was set by hand.",
}


class Cause(NamedTuple):
    about: str
    choices: tuple[Choice, ...]
    """The likeliest first."""


CAUSES = {
    "repeated_version": Cause(
        "Versions start together and agree, as when a retry inserts a version again under a new key.",
        ("keep_first", "keep_last"),
    ),
    "rival_versions": Cause(
        "Versions start together and differ, as after two changes on one day.",
        ("keep_last", "keep_first", "start_at_load"),
    ),
    "empty_version": Cause(
        "A version ends where it starts, as when a second change on its day replaces it.", ("drop_empty",)
    ),
    "closed_backwards": Cause(
        "A version ends before it starts, as when a late change closes the current row.", ("fit",)
    ),
    "missed_lookup": Cause(
        "A version was loaded later but starts before all others, as when a known member is inserted as new.",
        ("start_at_load", "fit"),
    ),
    "overlap": Cause(
        "Versions overlap, as when a late change goes in without cutting its predecessor.", ("fit", "start_at_load")
    ),
    "gap": Cause(
        "No version covers a stretch, as when ends are a day early or an insert came late. It may be a real delete.",
        ("extend_earlier", "extend_later"),
    ),
    "no_current_version": Cause(
        "The last version is closed, as when the inserting half of a merge fails. It may be a real delete.",
        ("reopen",),
    ),
    "stale_type1": Cause(
        "A type 1 column differs between versions, as when a change reaches only the current row.", ("take_current",)
    ),
    "unchanged_version": Cause("A new version changes no tracked column.", ("merge",)),
}
"""A finding with none of these causes is grouped under its check."""
