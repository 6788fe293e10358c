"""A workflow's input files on disk, as features. Many steps read the same ones, so each is looked at once."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from runcast.measurement.inputs import describe_inputs
from runcast.run import Value


@dataclass
class Files:
    """`sizes` has the inputs that were found. The `stale` ones will be written again, and count as missing."""

    sizes: dict[str, float] = field(default_factory=dict)
    stale: set[str] = field(default_factory=set)
    _described: dict[tuple[str, ...], dict[str, Value]] = field(default_factory=dict)

    def counted(self, paths: Sequence[str]) -> dict[str, Value]:
        """Their number and, if all are there, their bytes as Snakemake's `input.size` has them. None is read."""
        for path in paths:
            if path not in self.sizes and path not in self.stale:
                with suppress(OSError, ValueError):
                    self.sizes[path] = float(os.path.getsize(path))
        features: dict[str, Value] = {"input_files": float(len(paths))} if paths else {}
        if paths and all(path in self.sizes for path in paths):
            features["input_bytes"] = sum(self.sizes[path] for path in paths)
        return features

    def described(self, paths: Sequence[str]) -> dict[str, Value]:
        """As `runcast run` will describe them, if all are there."""
        if (key := tuple(paths)) not in self._described:
            features = self.counted(paths)
            self._described[key] = {**describe_inputs(paths)} if "input_bytes" in features else features
        return self._described[key]
