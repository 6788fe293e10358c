"""What the models will make of machines that have been described."""

from typing import NamedTuple

from runcast.features.speeds import Machines, names_benchmark, speed_names, with_every_speed


class Speeds(NamedTuple):
    taken: list[str]
    passed_over: list[str]  # named for a benchmark, but no speed
    apart: tuple[str, str] | None  # a new machine, and one that it can't be compared with though both have speeds


def speeds_of(new: Machines, stored: Machines) -> Speeds:
    """`stored` has the new ones too."""
    speeds, names = set(speed_names(stored)), dict.fromkeys(name for known in new.values() for name in known)
    own = {machine: each for machine, known in with_every_speed(stored).items() if (each := speeds & known.keys())}
    pairs = ((one, other) for one in new if one in own for other in own if own[one].isdisjoint(own[other]))
    return Speeds(
        taken=[name for name in names if name in speeds],
        passed_over=[name for name in names if names_benchmark(name) and name not in speeds],
        apart=next(pairs, None),
    )
