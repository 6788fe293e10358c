"""How a job was submitted, as far as Slurm's accounts can tell."""

import os
from pathlib import Path

from runcast.errors import InputError
from runcast.run import Run
from runcast.schedulers.slurm import accounting, options, queue, script
from runcast.schedulers.slurm.programs import SlurmError
from runcast.schedulers.slurm.recipe import Recipe


def recover(run: Run) -> tuple[Recipe, bool]:
    """The recipe, and whether it is certain."""
    member = run.id or ""
    try:
        line, folder = (accounting.field(member, name).get(member, "") for name in ("SubmitLine", "WorkDir"))
    except SlurmError:  # before 21.08, there is no such field
        line = folder = ""
    return from_submit_line(run, line, folder, accounting.stored_script(member))


def from_submit_line(run: Run, submit_line: str, folder: str, stored: str | None) -> tuple[Recipe, bool]:
    """SubmitLine has lost its quotes. Words that together name a file are joined again; other spaces are a guess."""
    program, *words = submit_line.split(" ")
    if Path(program).name != "sbatch":
        raise _lost(run, "the accounts hold no sbatch line for it")
    # WorkDir is where --chdir led, and so no longer relative to anything.
    line = Recipe(_rejoined(words, folder), folder, "").line
    line = Recipe(line.words({"chdir"}), folder, "").line
    if "wrap" in line.values:
        at = [option.name for option in line.options].index("wrap")
        following = options.Line(line.options[at + 1 :], line.command).words()
        after = following if line.command else []  # if they all read as sbatch's options, they probably are
        command = " ".join([line.values["wrap"], *after])
        kept = line.options[:at] if after else (*line.options[:at], *line.options[at + 1 :])
        recipe, certain = Recipe([*options.Line(kept, ()).words(), f"--wrap={command}"], folder, command), not following
    else:
        found = script.find(line.command[0], Path(folder)) if line.command else None
        if not (text := stored or (found and found.text)):
            raise _lost(run, f"its script can't be found from `{submit_line}`")
        recipe, certain = Recipe(line.words(), folder, text), len(line.command) <= 2
    if options.NEXT_COMPONENT in recipe.request():
        raise _lost(run, "it is a heterogeneous job")
    return recipe, certain and recipe.job_name() == (run.name or run.task)


def _rejoined(words: list[str], folder: str) -> list[str]:
    joined, at = [], 0
    while at < len(words):
        ends = range(min(at + 8, len(words)), at + 1, -1)
        end = next((end for end in ends if os.path.exists(os.path.join(folder, " ".join(words[at:end])))), at + 1)
        joined.append(" ".join(words[at:end]))
        at = end
    return joined


def _lost(run: Run, cause: str) -> InputError:
    job_id = queue.job_id_of(run.id or "")
    return InputError(f"job {job_id} wasn't submitted through runcast, and {cause}. Resubmit it by hand.")
