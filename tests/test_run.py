import dataclasses

import pytest

from runcast.run import FIELDS, Run, stem


def test_every_field_is_stored_and_shown():
    assert sorted(FIELDS) == sorted(field.name for field in dataclasses.fields(Run))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("sim_17", "sim_180"),
        ("run3.part2", "run12.part7"),
        ("job-0a1b2c3d", "job-ffe99999"),
        ("x_123e4567-e89b-12d3-a456-426614174000", "x_00000000-aaaa-bbbb-cccc-dddddddddddd"),
    ],
)
def test_names_that_differ_in_a_counter_or_an_id_share_a_stem(one, other):
    assert stem(one) == stem(other)


def test_names_that_differ_in_a_word_do_not():
    assert len({stem(name) for name in ("sim_1", "fit_1", "sim_defaced", "sim_effaced")}) == 4


@pytest.mark.parametrize(
    ("state", "time", "memory"),
    [
        ("completed", 50, 3),
        ("timeout", 50, None),
        ("out_of_memory", None, 8),
        ("failed", None, None),
        ("cancelled", None, None),
    ],
)
def test_a_kill_bounds_its_own_resource_and_a_failure_none(state, time, memory):
    run = Run(task="t", state=state, runtime_s=50, peak_memory_bytes=3, requested_memory_bytes=8)
    assert (run.needed("time"), run.needed("memory")) == (time, memory)
