"""Compressed files of several streams, whole and damaged."""

import bz2
import gzip
import lzma
import os
from contextlib import suppress

import pyarrow as pa
import pytest

from airflow_provider_integrity import Settings, reconcile
from airflow_provider_integrity.model.errors import InputError, TransientError
from airflow_provider_integrity.model.read_options import ReadOptions
from airflow_provider_integrity.probe.session import Session
from airflow_provider_integrity.sources.compression import unpacked
from airflow_provider_integrity.sources.source_file import SourceFile
from tests.support.files import read

PIECES = [b"id\n1\n", b"2\n", b"3\n"]
PACKERS = {
    "gzip": lambda plain: gzip.compress(plain, mtime=0),
    "bzip2": bz2.compress,
    "xz": lambda plain: lzma.compress(plain, preset=0),
    "zstd": lambda plain: pa.compress(plain, "zstd", asbytes=True),
}
# pyarrow writes no checksum, so these are the pieces as the zstd command writes them.
CHECKED_ZSTD = [
    bytes.fromhex(frame)
    for frame in [
        "28b52ffd240529000069640a310aed80b572",
        "28b52ffd2402110000320a3acd0d31",
        "28b52ffd2402110000330a163ea6b7",
    ]
]


@pytest.mark.parametrize("compression", PACKERS)
def test_no_flipped_bit_or_cut_loses_rows(write, compression):
    streams = CHECKED_ZSTD if compression == "zstd" else list(map(PACKERS[compression], PIECES))
    whole, first = b"".join(streams), len(streams[0])
    flips = [
        whole[:at] + bytes([whole[at] ^ 1 << bit]) + whole[at + 1 :] for at in range(len(whole)) for bit in range(8)
    ]
    cuts = [whole[:at] for at in range(1, len(whole)) if at not in (first, first + len(streams[1]))]
    options = ReadOptions(compression=compression)
    with Session() as session:

        def unpack(packed):
            return unpacked(session, SourceFile("data", write(packed)), options).path.read_bytes()

        assert unpack(whole) == b"".join(PIECES)
        for packed in flips:
            with suppress(InputError):
                assert unpack(packed) == b"".join(PIECES)
        for packed in [*cuts, whole + b"4\n"]:
            with pytest.raises(InputError, match="cut off or corrupt"):
                unpack(packed)


@pytest.mark.parametrize("compression", PACKERS)
def test_empty_streams_and_padding_are_passed_over(write, compression):
    gap = b"\x50\x2a\x4d\x18\x01\0\0\0x" if compression == "zstd" else bytes(4)
    packed = b"".join(PACKERS[compression](piece) + gap for piece in [b"", *PIECES])
    assert read(write(gap + packed if compression == "zstd" else packed))["id"] == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("head", "body", "options"),
    [
        (b"PAR1\x15\x04", b"x", {}),
        (b"PK\x03\x04", b"x", {}),
        (b'id,size\n1,5" disk\n', b"2,large\n", {}),
        (b'id,note\n1,"one,"\n', b"2,other\n", {}),
        (b'id,note\n1,"open\n', b"2,other\n", {"quote": "none"}),
        (b"[id],[note]\n", b"2,other\n", {}),
    ],
)
def test_a_large_packed_file_with_no_long_row_is_unpacked(write, head, body, options):
    pack = PACKERS["zstd"]
    file = write(pack(head) + pack(body * (2**20 // len(body))) * 65)
    with Session() as session:
        assert unpacked(session, SourceFile("data", file), ReadOptions(**options)).path.stat().st_size > 65 * 2**20


def test_a_packed_json_array_may_be_longer_than_a_row(write):
    file = write(PACKERS["zstd"](b'[{"id": 1},' + b" " * 20 * 2**20 + b'{"id": 2}]'), "rows.json.zst")
    assert read(file)["id"] == ["1", "2"]


@pytest.mark.timeout(15)
def test_a_pipe_that_nobody_writes_to_heeds_the_time_out(tmp_path, write):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(TransientError, match="time-out"):
        reconcile(tmp_path / "pipe", write("id\n1\n"), settings=Settings(timeout=0.1))
