"""The network that comes with runcast. benchmarks/pretrain.py makes it, and credits the logs that it learned from."""

from pathlib import Path

import numpy as np

from runcast.models.pooled.network import Network

PATH = Path(__file__).with_name("shipped.npz")


def network(path: Path = PATH) -> Network:
    with np.load(path) as file:
        low, high, centre, scale, *parts = (array.astype(np.float32) for array in file.values())
    return Network(low, high, centre, scale, tuple(zip(parts[::2], parts[1::2], strict=True)))


def save(network: Network, path: Path = PATH) -> None:
    """In half precision, which is finer than any weight is known."""
    np.savez(path, *(np.asarray(array, np.float16) for array in network.arrays()))
