"""Trains one of three small classifiers on generated 16 x 16 images: python train.py NETWORK IMAGES EPOCHS BATCH"""

import sys
from itertools import pairwise

import numpy as np

HIDDEN_LAYERS = {"shallow": [128], "deep": [128, 128, 128, 128], "wide": [512]}
PIXELS, CLASSES, RATE = 256, 10, 0.02
random = np.random.default_rng(0)


def generated_images(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each class is a pattern, under heavy noise."""
    labels = random.integers(CLASSES, size=count)
    patterns = random.standard_normal((CLASSES, PIXELS), np.float32)
    return patterns[labels] / 4 + random.standard_normal((count, PIXELS), np.float32), labels


def step(weights: list[np.ndarray], images: np.ndarray, labels: np.ndarray) -> int:
    """One step of gradient descent on the cross-entropy. Gives how many images were classified rightly."""
    layers = [images]
    for matrix in weights[:-1]:
        layers.append(np.maximum(layers[-1] @ matrix, 0))
    scores = layers[-1] @ weights[-1]
    gradient = np.exp(scores - scores.max(axis=1, keepdims=True))
    gradient /= gradient.sum(axis=1, keepdims=True)
    gradient[np.arange(len(labels)), labels] -= 1
    for matrix, layer in zip(reversed(weights), reversed(layers), strict=True):
        change, gradient = layer.T @ gradient, (gradient @ matrix.T) * (layer > 0)
        matrix -= RATE / len(labels) * change
    return int((scores.argmax(axis=1) == labels).sum())


def train(network: str, count: int, epochs: int, batch: int) -> None:
    images, labels = generated_images(count)
    shapes = pairwise([PIXELS, *HIDDEN_LAYERS[network], CLASSES])
    weights = [random.standard_normal(shape, np.float32) * (2 / shape[0]) ** 0.5 for shape in shapes]
    for epoch in range(epochs):
        batches = np.array_split(random.permutation(count), count // batch)
        print(f"epoch {epoch + 1}: {sum(step(weights, images[rows], labels[rows]) for rows in batches) / count:.1%}")


if __name__ == "__main__":
    train(sys.argv[1], *map(int, sys.argv[2:]))
