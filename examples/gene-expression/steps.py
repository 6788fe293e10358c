"""The steps of a gene-selection experiment, on numpy alone. A matrix has a row for each sample: class, then genes."""

import csv
import sys
from pathlib import Path

import numpy as np

FOLDS = 10
TOP_GENES = 25  # how many the classifier gets
MARKERS = 20  # how many really differ between the classes
DROPPED_SHARE = 0.05  # of the remaining genes, in each round of elimination
PENALTY = 1.0  # the SVM's C


def generate(genes, samples, output):
    """Synthetic log-expression: genes vary together in modules, and a few are shifted in one class."""
    genes, samples = int(genes), int(samples)
    random = np.random.default_rng([genes, samples])
    classes = np.where(np.arange(samples) < samples // 2, -1, 1)
    modules = random.normal(size=(samples, 30))[:, random.integers(30, size=genes)]
    levels = random.normal(8, 2, genes) + 0.5 * modules + random.normal(size=(samples, genes))
    levels[:, random.choice(genes, MARKERS, replace=False)] += 0.6 * classes[:, None]
    header = ",".join(["class", *(f"g{gene}" for gene in range(genes))])
    np.savetxt(output, np.column_stack([classes, levels]), "%.3f", ",", header=header, comments="")


def split(matrix, fold):
    """Training and test genes and classes, standardised by the training samples."""
    table = np.loadtxt(matrix, delimiter=",", skiprows=1)
    classes, levels, test = table[:, 0], table[:, 1:], np.arange(len(table)) % FOLDS == int(fold)
    levels = (levels - levels[~test].mean(axis=0)) / levels[~test].std(axis=0)
    return levels[~test], classes[~test], levels[test], classes[test]


def linear_svm(levels, classes):
    """Weights and bias of a soft-margin SVM, by coordinate descent on its dual."""
    signed = np.column_stack([levels, np.ones(len(levels))]) * classes[:, None]
    kernel = signed @ signed.T
    alphas, gradient = np.zeros(len(classes)), -np.ones(len(classes))
    for _ in range(200):
        worst = 0.0
        for i in range(len(classes)):
            if step := min(max(alphas[i] - gradient[i] / kernel[i, i], 0.0), PENALTY) - alphas[i]:
                alphas[i] += step
                gradient += step * kernel[i]
                worst = max(worst, abs(step) * kernel[i, i])
        if worst < 0.01:
            break
    weights = alphas @ signed
    return weights[:-1], weights[-1]


def rank_random(matrix, fold, output):
    genes = split(matrix, fold)[0].shape[1]
    np.savetxt(output, np.random.default_rng(int(fold)).permutation(genes), "%d", header="gene", comments="")


def rank_svm_rfe(matrix, fold, output):
    """Recursive feature elimination: train an SVM, drop the genes with the least weight, and repeat."""
    levels, classes, _, _ = split(matrix, fold)
    ranking, kept = np.arange(levels.shape[1]), levels.shape[1]
    while kept > TOP_GENES:
        weights, _ = linear_svm(levels[:, ranking[:kept]], classes)
        ranking[:kept] = ranking[np.argsort(-(weights**2))]
        kept -= max(int(kept * DROPPED_SHARE), 1)
    np.savetxt(output, ranking, "%d", header="gene", comments="")


def classify(matrix, ranking, fold, output):
    """Writes how many test samples an SVM on the best genes gets right, and of how many."""
    levels, classes, test_levels, test_classes = split(matrix, fold)
    best = np.loadtxt(ranking, int, skiprows=1)[:TOP_GENES]
    weights, bias = linear_svm(levels[:, best], classes)
    right = np.sign(test_levels[:, best] @ weights + bias) == test_classes
    Path(output).write_text(f"{right.sum()} {len(right)}\n")


def summarize(output, *scores):
    """Each ranker's accuracy on each matrix, from files at MATRIX/RANKER/FOLD.score."""
    totals = {}
    for path in map(Path, scores):
        totals[path.parts[-3:-1]] = totals.get(path.parts[-3:-1], 0) + np.loadtxt(path)
    rows = [(*key, f"{right / tested:.2f}") for key, (right, tested) in totals.items()]
    with open(output, "w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([("matrix", "ranker", "accuracy"), *rows])


if __name__ == "__main__":
    STEPS = {step.__name__: step for step in (generate, rank_random, rank_svm_rfe, classify, summarize)}
    STEPS[sys.argv[1]](*sys.argv[2:])
