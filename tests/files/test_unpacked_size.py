"""Small files that unpack to a great deal are refused by a process that has little memory, disk and time."""

import bz2
import gzip
import json
import lzma
import subprocess
import sys

import pyarrow as pa
import pytest

from tests.support.workbooks import raw_workbook

MIB = 2**20
CAPPED = """
import json, resource, sys
from airflow_provider_integrity import Settings, reconcile
from airflow_provider_integrity.model.errors import RefusedError

for limit, most in (resource.RLIMIT_DATA, 800 * 2**20), (resource.RLIMIT_FSIZE, 80 * 2**20), (resource.RLIMIT_CPU, 40):
    resource.setrlimit(limit, (most, most))
for path in sys.argv[1:]:
    try:
        reconcile(path, path, settings=Settings(threads=1))
    except RefusedError as error:
        print(json.dumps(error.message))
"""

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(sys.platform != "linux", reason="other systems do not hold a process to RLIMIT_DATA"),
]


def assert_refused(cases):
    command = [sys.executable, "-c", CAPPED, *map(str, cases)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    for (path, words), line in zip(cases.items(), done.stdout.splitlines(), strict=True):
        assert path.name in json.loads(line)
        assert words in json.loads(line)


def test_a_packed_row_of_a_gibibyte_is_refused(write):
    def packed(name, pack, head, body=b"x"):
        return write(pack(head) + pack(body * (MIB // len(body))) * 1024, name)

    row, array = "row longer than the limit of 16 MiB", "one JSON array of more than 64 MiB"
    assert_refused(
        {
            packed("a.csv.gz", gzip.compress, b"id,note\n1,"): row,
            packed("a.csv.bz2", bz2.compress, b"id,note\n1,"): row,
            packed("a.csv.xz", lzma.compress, b"id,note\n1,"): row,
            packed("a.jsonl.zst", lambda plain: pa.compress(plain, "zstd", asbytes=True), b'{"note": "'): row,
            packed("lines.csv.gz", gzip.compress, b'id,note\n1,"', b"a line\n"): row,
            packed("array.json.gz", gzip.compress, b"[\n", b'{"id": 1},\n'): array,
        }
    )


def test_a_workbook_that_unpacks_to_too_much_is_refused(tmp_path):
    def book(name, *rows, **members):
        return raw_workbook(tmp_path / f"{name}.xlsx", [b"<row><c><v>1</v></c></row>", *rows], **members)

    text, shared = b"x" * MIB, b'<c t="s"><v>0</v></c>'
    inline = b'<row><c t="inlineStr"><is><t>', *[text] * 600, b"</t></is></c></row>"
    assert_refused(
        {
            book("inline", *inline): "a row is larger than the limit",
            book("tags", b"<row>", *[b"<c/>" * MIB] * 10, b"</row>"): "a row is larger than the limit",
            book("shared", strings=[b"<si><t>", *[text] * 40, b"</t></si>"]): "a cell is larger than the limit",
            book("many", strings=[b"<si><t>%s</t></si>" % text] * 70): "times its packed size",
            book("reused", b"<row>", shared * 2000, b"</row>", strings=[b"<si><t>%s</t></si>" % text]): "16 MiB",
            book("styles", styles=[b"<styleSheet><!--", *[text] * 40, b"--></styleSheet>"]): "xl/styles.xml is larger",
            book("far", b'<row r="2000000000"><c><v>1</v></c></row>'): "skips to row 2,000,000,000",
            book("wide", b"<row>", b"<c><v>1</v></c>" * 20_000, b"</row>"): "limit of 16,384 columns",
        }
    )
