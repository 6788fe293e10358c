"""Real Weka, through its command line. The tests and benchmarks/m5p_speed.py use it."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np

JAR = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
M5P = "weka.classifiers.trees.M5P"
NEEDS = "Weka 3.6 and a JDK (apt-get install weka default-jdk-headless)"


def installed():
    return JAR.exists() and shutil.which("javac")


@contextmanager
def weka():
    """A function from a classifier and its arguments to what Weka prints."""
    command = ["java", "-Duser.language=en", "-cp", JAR, Path(__file__).with_name("Batch.java")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as java:

        def ask(*arguments):
            print(*arguments, sep="\t", file=java.stdin, flush=True)
            lines = []
            while (line := java.stdout.readline()) != "END OF ANSWER\n":
                if not line:
                    raise RuntimeError(f"Weka stopped at {arguments}")
                lines.append(line)
            return "".join(lines)

        yield ask


def write_arff(path, x, y, levels):
    """`levels` has the number of each column's levels, and 0 for a numeric one."""
    kinds = ["{" + ",".join(f"v{code}" for code in range(count)) + "}" if count else "numeric" for count in levels]
    lines = ["@relation runs", *(f"@attribute x{j} {kind}" for j, kind in enumerate(kinds)), "@attribute y numeric"]
    lines.append("@data")
    for row, target in zip(x.tolist(), y.tolist(), strict=True):
        cells = (
            "?" if np.isnan(v) else f"v{v:.0f}" if count else repr(v) for v, count in zip(row, levels, strict=True)
        )
        lines.append(",".join([*cells, repr(target)]))
    path.write_text("\n".join(lines) + "\n")
    return path


def predictions(ask, classifier, train, test, *options):
    """To three decimals."""
    lines = ask(classifier, "-t", train, "-T", test, "-p", 0, *options).splitlines()
    return np.array([float(words[2]) for words in map(str.split, lines) if words and words[0].isdigit()])
