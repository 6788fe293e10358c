import os
import subprocess
import sys

import pytest

import runcast


@pytest.mark.parametrize("output_format", ["csv", "json"])
def test_data_is_utf_8_in_an_ascii_locale(tmp_path, output_format):
    table, store = tmp_path / "runs.csv", tmp_path / "store"
    table.write_text("task,runtime_s\nglätten,5\n", encoding="utf-8")
    runcast.import_runs(table, store=store)
    command = [sys.executable, "-m", "runcast", "runs", "--format", output_format, "--store", store]
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert "glätten".encode() in subprocess.run(command, env=ascii_only, capture_output=True, check=True).stdout
