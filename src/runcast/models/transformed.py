"""A regressor that was fitted on transformed columns and a rescaled target."""

from dataclasses import dataclass
from typing import Protocol

from runcast.arrays import Floats
from runcast.models.learner import Regressor


class Transform(Protocol):
    def apply(self, x: Floats) -> Floats: ...


@dataclass(frozen=True)
class Transformed:
    transform: Transform
    inner: Regressor
    offset: float
    scale: float

    def predict(self, x: Floats) -> Floats:
        return self.offset + self.scale * self.inner.predict(self.transform.apply(x))
