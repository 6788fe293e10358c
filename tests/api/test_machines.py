import json

import pytest

from runcast.api.importing import import_machines, list_machines
from runcast.errors import InputError

ADS = """\
Machine = "e1"
Name = "slot1@e1"
Mips = 20000
KFlops = 1500000
TotalCpus = 8.0
Memory = 1024

Machine = "e1"
Name = "slot2@e1"
Mips = 20000
Memory = 3072

Machine = "e2"
KFlops = 900000
"""


def test_a_table_describes_machines_and_adds_to_what_is_known(cli, tmp_path):
    (tmp_path / "m.csv").write_text("Machine;CPU score;memory_bytes;disk\nold;1,5;16G;ssd\n007;3;;\n")
    cli("machine", "import", tmp_path / "m.csv")
    import_machines([{"machine": "old", "cpu_score": 2, "io_score": 9}])
    assert json.loads(cli("machine", "list", "--format", "json").out) == [
        {"machine": "007", "cpu_score": 3},
        {"machine": "old", "cpu_score": 2, "memory_bytes": 2**34, "disk": "ssd", "io_score": 9},
    ]


def test_the_slots_of_htcondor_ads_are_merged(tmp_path):
    (tmp_path / "ads").write_text(ADS)
    assert import_machines(tmp_path / "ads") == {
        "e1": {"mips_score": 20000, "kflops_score": 1500000, "cores": 8, "memory_bytes": 2**32},
        "e2": {"kflops_score": 900000},
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("host,cpu_score\na,1\n", 'column "machine"'),
        ("machine,cpu_score\na,1\nb,fast\n", "line 3.*not a positive number"),
        ("machine,cpu_score\na,1\na,2\n", "line 3.*twice"),
    ],
)
def test_a_bad_table_describes_nothing(tmp_path, text, message):
    (tmp_path / "m.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        import_machines(tmp_path / "m.csv")
    assert list_machines() == {}
