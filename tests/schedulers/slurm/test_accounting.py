from runcast.run import Run
from runcast.schedulers.slurm import accounting


def test_a_job_that_was_resized_before_the_window_keeps_its_peak(monkeypatch):
    last = Run(task="mesh", id="7", runtime_s=600, started=900, ended=1500, peak_memory_bytes=1e6)
    whole = Run(task="mesh", id="7", runtime_s=1400, started=100, ended=1500, peak_memory_bytes=5e9)
    monkeypatch.setattr(accounting, "_runs", lambda selection, *_: [whole if selection == ["--jobs=7"] else last])
    assert accounting.between(1000, 2000) == [whole]


def test_a_member_that_only_the_controller_knows_of_is_unsettled(stand_in):
    members = {"7_1": "FAILED", "7_2": "FAILED", "7_3": "PENDING", "7_4": "CANCELLED", "8": "FAILED"}
    stand_in.answers(
        squeue="".join(f"{member}\x1f{state}\x1fNone\x1fmesh\x1f\x1e\n" for member, state in members.items()),
        sacct="7_2\x1fFAILED\x1f\n",
    )
    assert accounting.unsettled("7") == {"7_1"}
    assert "--states=all" in (stand_in.folder / "calls").read_text()
