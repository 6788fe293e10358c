"""What a peer is given about one task, and what it gives back."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

_MOST_CATEGORIES = 30

Answer = tuple[np.ndarray, np.ndarray]  # the expected values, and the limits at 5% risk


@dataclass(frozen=True)
class Question:
    past: pd.DataFrame
    y: np.ndarray
    full_size: np.ndarray
    future: pd.DataFrame

    def matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """The past's features and the future's, with a column for each common category, and 0 where missing."""
        both = pd.concat([self.past, self.future])
        for name in both:
            if not pd.api.types.is_numeric_dtype(both[name]):
                common = self.past[name].value_counts().index[:_MOST_CATEGORIES]
                both[name] = both[name].where(both[name].isin(common))
        x = pd.get_dummies(both, dtype=float).fillna(0).to_numpy(float)
        return x[: len(self.past)], x[len(self.past) :]
