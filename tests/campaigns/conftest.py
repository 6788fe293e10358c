import json
import subprocess
import sys

import pytest

from runcast.measurement.machine import machine_name
from runcast.store.database import open_store

# The tests may themselves run in the background or under nohup, where these signals are ignored.
MAIN = """import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
import runcast.__main__"""


@pytest.fixture
def campaign_file(tmp_path):
    """Writes a campaign file. The machines have scores already, so that they aren't benchmarked."""
    with open_store(write=True) as store:
        store.describe_machines({name: {"integer_score": 100.0} for name in (machine_name(), "main")})

    def write(command, rest, budget="1h"):
        path = tmp_path / "sweep.toml"
        path.write_text(f'command = {json.dumps(command)}\nbudget = "{budget}"\n{rest}')
        return path

    return write


@pytest.fixture
def start():
    """Starts `campaign run` as a process group of its own, as a shell would, and ends what is left of it."""
    started = []

    def call(file):
        command = [sys.executable, "-c", MAIN, "campaign", "run", file]
        started.append(subprocess.Popen(command, start_new_session=True, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield call
    for process in started:
        with process:
            process.kill()
