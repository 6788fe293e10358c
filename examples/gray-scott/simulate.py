"""Gray-Scott reaction and diffusion on a periodic grid: python simulate.py SIZE STEPS FEED. Writes pattern.npy."""

import sys

import numpy as np

DIFFUSION_U, DIFFUSION_V, KILL = 0.16, 0.08, 0.06


def laplacian(field: np.ndarray) -> np.ndarray:
    """Of the inner cells, after filling the border from the opposite sides."""
    field[0], field[-1] = field[-2], field[1]
    field[:, 0], field[:, -1] = field[:, -2], field[:, 1]
    return field[:-2, 1:-1] + field[2:, 1:-1] + field[1:-1, :-2] + field[1:-1, 2:] - 4 * field[1:-1, 1:-1]


def simulate(size: int, steps: int, feed: float) -> np.ndarray:
    padded_u, padded_v = np.ones((size + 2, size + 2)), np.random.default_rng(0).random((size + 2, size + 2)) / 50
    u, v = padded_u[1:-1, 1:-1], padded_v[1:-1, 1:-1]
    seed = (slice(size * 2 // 5, size * 3 // 5),) * 2
    u[seed], v[seed] = 0.5, 0.25
    for _ in range(steps):
        reaction = u * v * v
        u += DIFFUSION_U * laplacian(padded_u) - reaction + feed * (1 - u)
        v += DIFFUSION_V * laplacian(padded_v) + reaction - (feed + KILL) * v
    return v


if __name__ == "__main__":
    np.save("pattern.npy", simulate(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
