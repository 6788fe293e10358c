"""Fitting straight lines in the size, in raw units. Where time is proportional to size, they are hard to beat."""

import numpy as np

from runcast.arrays import Floats
from runcast.models.auto.law import Law, LeastSquares, SizeLine, other_factors
from runcast.models.learner import Sample


def fit_least_squares(sample: Sample, size: int) -> LeastSquares:
    sizes = sample.x[:, size] if size >= 0 else np.zeros(len(sample))
    middle = float(np.nansum(sizes) / max(np.isfinite(sizes).sum(), 1))
    offsets = np.nan_to_num(sizes - middle)
    slope = offsets @ (sample.y - sample.y.mean()) / max(offsets @ offsets, 1e-300)
    return LeastSquares(size, middle, float(sample.y.mean()), float(slope), float(sample.y.min()))


def fit_line(sample: Sample, law: Law, weights: Floats) -> SizeLine:
    """Robust least squares, for noise that grows as the square root of the value, so that large runs lead."""
    size = law.form.size
    known = ~np.isnan(sample.x[:, size])
    # Each column's middle value; sorting puts the missing last.
    typical = np.sort(sample.x, axis=0)[(~np.isnan(sample.x)).sum(axis=0) // 2, np.arange(sample.x.shape[1])]
    typical[size] = np.nan_to_num(typical[size])
    y = sample.y / np.exp(other_factors(law, typical, sample.x))
    floor = float(y.min())
    sizes, y, weights = sample.x[known, size], y[known], weights[known]
    if len(np.unique(sizes)) < 2:
        return SizeLine(law, typical, 0.0, float(np.median(y) / sizes[0]) if sizes.any() else 0.0, floor / 100)
    noise = np.sqrt(np.exp(law.log(sample.x[known]) - other_factors(law, typical, sample.x[known])))
    trust = weights / noise**2
    for _ in range(8):
        mean_size, mean_y = np.average(sizes, weights=trust), np.average(y, weights=trust)
        slope = max(trust @ ((sizes - mean_size) * (y - mean_y)) / (trust @ (sizes - mean_size) ** 2), 0.0)
        misses = np.abs(y - mean_y - slope * (sizes - mean_size)) / noise
        trust = weights / noise**2 / np.maximum(misses / max(2 * np.median(misses), 1e-12), 1)
    return SizeLine(law, typical, float(mean_y - slope * mean_size), float(slope), floor)
