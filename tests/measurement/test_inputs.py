import gzip
import os
import random

import pytest

from runcast.measurement.inputs import describe, describe_inputs

FASTQ = b"@r1\nACGT\n+\n@III\n@r2\nGG\n+\n>I\n"


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize(
    ("name", "content", "counts"),
    [
        ("reads", FASTQ, {"reads": 2}),
        ("genes", b">a\nAC\nGT\n>b\nA\n>c\nT", {"reads": 3}),
        ("t.csv", b"a,b,c\r\n1,2,3\r\n4,5,6", {"rows": 2, "columns": 3}),
        ("matrix", b"1\t2\n3\t4\n5\t6\n\n", {"rows": 3, "columns": 2}),
        ("t.csv", b'a,b\n"x,\ny",2\n', {"rows": 1, "columns": 2}),
        ("one.csv", b"a\n1\n2\n", {"rows": 2, "columns": 1}),
        ("prose", b"Well, then.\nNothing here.\n", {}),
        ("binary.csv", b"a,b\n\0\1,2\n", {}),
        ("empty.csv", b"", {}),
    ],
)
def test_small_files_are_counted_exactly(tmp_path, pack, name, content, counts):
    size = (tmp_path / name).write_bytes(pack(content))
    assert describe(tmp_path / name) == {"bytes": size, **counts}


@pytest.mark.parametrize("pack", [bytes, lambda block: gzip.compress(block, 1)], ids=["plain", "gzip members"])
def test_a_large_file_is_estimated(tmp_path, pack):
    draw = random.Random(0)
    bases = (bytes(draw.choices(b"ACGT", k=draw.randint(30, 150))) for _ in range(2000))
    block = pack(b"".join(b"@r\n%s\n+\n%s\n" % (read, b"I" * len(read)) for read in bases))
    (tmp_path / "reads").write_bytes(block * 60)
    assert describe(tmp_path / "reads")["reads"] == pytest.approx(120_000, rel=0.02)


def test_rows_that_lengthen_through_a_large_file_do_not_mislead(tmp_path):
    (tmp_path / "t.csv").write_bytes(b"a,b\n" + b"1,2\n" * 2_000_000 + b"1000000,2000000\n" * 500_000)
    assert describe(tmp_path / "t.csv")["rows"] == pytest.approx(2_500_000, rel=0.05)


def test_a_damaged_gzip_file_still_has_a_size(tmp_path):
    (tmp_path / "x.gz").write_bytes(b"\x1f\x8bnonsense")
    assert describe(tmp_path / "x.gz") == {"bytes": 10}


def test_a_pipe_is_not_opened(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert describe_inputs([tmp_path / "pipe"]) == {"input_files": 1}


def test_several_inputs_are_given_in_total_and_one_by_one(tmp_path):
    (tmp_path / "reads").write_bytes(FASTQ)
    (tmp_path / "index/deep").mkdir(parents=True)
    (tmp_path / "index/deep/a").write_bytes(bytes(100))
    assert describe_inputs([tmp_path / "reads", tmp_path / "index"]) == {
        "input_folders": 1,
        "input_files": 2,
        "input_bytes": 128,
        "input_reads": 2,
        "input1_bytes": 28,
        "input1_reads": 2,
        "input2_bytes": 100,
    }
