import io
import re
import subprocess
import sys

import pytest

from airflow_provider_integrity.report import headline, print_explanation, print_text, render_explanation, render_text
from tests.report import samples
from tests.report.samples import NO_TOTALS, audit_result, drifted, matching, repair_result

CONTROL = "\x1b[2J\r\nMATCH: fine\x85\u2028\u202e[bold]::group::"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def flowed(text):
    return " ".join(text.split())


def headings(text):
    return [line.split(" (")[0] for line in text.split("\n\n", 1)[1].splitlines()[:-1] if line[:1].strip()]


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (matching(), "MATCH: The sides agree on 5 rows."),
        (matching(spec={"rules": {"v": {"trim": True}}}), "MATCH: The sides agree on 5 rows under the spec's rules."),
        (matching(in_flight=2), "MATCH: The sides agree, apart from 2 keys in flight."),
        (matching(source={"rows": 0}, target={"rows": 0}), "MATCH: Both sides are empty."),
        (drifted((1, 2), verdict="match"), "MATCH: 1 key differs (1 drifted), which the spec allows."),
        (drifted((1, 2), (3, 4), totals_complete=False), "DIVERGENT: At least 2 keys differ (2 drifted)."),
        (drifted(key=[], totals=NO_TOTALS | {"extra": 1200}), "DIVERGENT: 1,200 rows differ (1,200 extra)."),
        (drifted(reasons=["Too few rows."]), "DIVERGENT: Too few rows."),
        (drifted(aggregates=[{"name": "n", "passed": False}]), "DIVERGENT: Aggregate n failed."),
        (audit_result(accepted=0), "DIVERGENT: 1 finding in dim_customer (1 critical)."),
        (
            audit_result(accepted=0, dimensions=[{"name": name, "table": name} for name in ("dim_customer", "other")]),
            "DIVERGENT: 1 finding in 1 of 2 dimensions (1 critical).",
        ),
        (audit_result(verdict="match", totals={}), "MATCH: No findings in dim_customer. Accepted: 1 finding."),
        (
            repair_result(applied=True, action="apply", left_totals={}),
            "REPAIRED: Repair 5be0c1d2a9f3 changed 573 rows and closed 570 findings.",
        ),
        (
            repair_result(steps=[], rows_changed=0),
            "NOTHING TO APPLY: Repair 5be0c1d2a9f3 changes no rows. 1 finding needs a person.",
        ),
        (
            repair_result(action="undo", undone=True, keys_left_out=2),
            "UNDONE: Restored 573 rows of repair 5be0c1d2a9f3. Left out, as changed since: 2 keys.",
        ),
        (
            repair_result(action="apply", applied=True, already_done=True),
            "ALREADY APPLIED: Repair 5be0c1d2a9f3 is on record as such, so nothing was written.",
        ),
        (samples.error_result(), "NO VERDICT: Cannot read orders."),
    ],
)
def test_the_verdict_comes_first(result, expected):
    assert headline(result) == expected
    assert flowed(render_text(result)).startswith(expected)


def test_a_reconcile_says_what_differs_how_much_and_why():
    text = render_text(samples.reconcile_result())
    assert headings(text) == [
        "Baseline", "Warnings", "What differs", "Aggregates", "Why", "Differences", "Scope and leniency", "Tiers"
    ]  # fmt: skip
    for expected in [
        "2 new, 1 known, 4 resolved",
        "revenue 1,250,000.10 1,250,001.11 +1.01 failed",
        "region='EU' 4 no rows",
        "min_rows is 1,000",
        "To accept it: rules: {status: {ignore_case: true}}",
        "known drifted id='A-3' status: 'Paid' -> 'PAID'",
        "1 row in the source, 2 in the target",
        "Rule for status: trim: true",
        "aggregates not run",
    ]:
        assert expected in flowed(text)
    assert "1 key is missing" not in text


def test_an_audit_puts_incidents_before_findings_and_names_what_did_not_run():
    text = render_text(audit_result())
    assert headings(text) == ["Warnings", "Incidents", "Checks", "Findings"]
    for expected in ["15 rows of sales, amount 1,820.55", "Not run: fact_fanout", "other 960 were out of scope"]:
        assert expected in flowed(text)


def test_a_plan_says_that_nothing_was_written_and_labels_a_guess():
    text = flowed(render_text(repair_result()))
    for expected in ["Nothing was written", "A guess", "history_gap 570 0", "measure 4,100.25", "customer='C7'"]:
        assert expected in text


def test_an_explanation_points_at_the_instants_that_two_versions_share():
    text = render_explanation(audit_result())
    first, second, overlap = (re.search(rf"^  {name} .*", text, re.M)[0][:35] for name in ("#1", "#2", "overlap"))
    shared = [one == other == "=" for one, other in zip(first, second, strict=True)]
    assert any(shared) and shared == [mark == "^" for mark in overlap]
    assert headings(text)[:5] == ["Timeline", "Rows", "Likely cause", "Remedy", "Repair preview"]


def test_top_shows_new_keys_first_and_some_of_every_kind():
    def listed(kind, status, ids):
        return [{"key": {"id": number}, "kind": kind, "status": status} for number in ids]

    differences = listed("missing", "new", range(50)) + listed("drifted", "new", [70]) + listed("extra", "known", [80])
    text = render_text(drifted(differences=differences, totals=NO_TOTALS | {"missing": 5000}), top=3)
    assert re.findall(r"id=(\d+)", text) == ["0", "1", "70"]
    assert "3 of 5,000" in text


def every_text(**parts):
    texts = [render_text(make(**parts)) for make in samples.EVERY_KIND]
    return [*texts, render_explanation(audit_result(**parts))]


def test_it_fits_80_columns_even_with_long_names_and_cells():
    long_cells = drifted(("x" * 5000 + "a", "x" * 5000 + "b"), ("東京" * 10, "京都" * 10))
    for text in [*every_text(), *every_text(name="_eu_west_1", value="v" * 30), render_text(long_cells)]:
        assert [line for line in text.splitlines() if len(line) > 80] == []
    assert "xa'" in text and "xb'" in text


def test_users_text_cannot_steer_the_terminal_or_pose_as_a_line_of_the_log():
    for text in every_text(name=CONTROL, key=CONTROL, value=CONTROL):
        assert text.replace("\n", "").isprintable()
        assert "\nMATCH" not in text and "::group::" not in text
        assert "[bold]" in text


@pytest.mark.parametrize(
    ("stream", "variables", "coloured"),
    [
        (Terminal, {}, True),
        (Terminal, {"NO_COLOR": "1"}, False),
        (Terminal, {"TERM": "dumb"}, False),
        (io.StringIO, {}, False),
    ],
)
def test_colour_is_for_terminals_and_changes_no_word(monkeypatch, stream, variables, coloured):
    for name, value in ({"NO_COLOR": "", "TERM": "xterm"} | variables).items():
        monkeypatch.setenv(name, value)
    result, file = audit_result(), stream()
    print_text(result, file=file)
    print_explanation(result, file=file)
    assert ("\x1b[" in file.getvalue()) == coloured
    assert re.sub(r"\x1b\[[\d;]*m", "", file.getvalue()) == render_text(result) + render_explanation(result)


def test_a_stream_that_lacks_a_character_gets_its_escape():
    file = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    print_text(drifted(("東", "西")), file=file)
    assert rb"'\u6771' -> '\u897f'" in file.buffer.getvalue()


def test_text_and_json_need_no_heavy_import():
    program = (
        "import sys; from airflow_provider_integrity import report; from tests.report.samples import drifted\n"
        "report.print_text(drifted((1, 2)), file=sys.stderr); report.render_json(drifted())\n"
        "print(sorted({'jinja2', 'rich', 'pandas', 'duckdb', 'sqlglot', 'airflow', 'fsspec'} & set(sys.modules)))"
    )
    root = samples.__file__.rpartition("tests")[0]
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True, cwd=root).stdout == b"[]\n"
