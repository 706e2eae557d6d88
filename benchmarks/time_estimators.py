"""Fit and predict beside warm Weka and scikit-learn's MLPClassifier, and growth at ten times the rows.

The peers meet the ann files if THYROKIT_DATA is set, and made-up rows of the same shape if not. Weka needs a
JDK and Debian's `weka` package, or WEKA_JAR naming a Weka jar.
"""

import os
import shutil
import statistics
import subprocess
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.harness import Timing, side_by_side
from thyrokit import learn

TRAIN_ROWS, TEST_ROWS = 3772, 3428
REPEATS, WARM_UP_SECONDS = 5, 1.0
WEKA = {
    "bayes-net": (learn.BayesNetClassifier(), "weka.classifiers.bayes.BayesNet", "-D"),
    "naive-bayes": (learn.NaiveBayesClassifier(), "weka.classifiers.bayes.NaiveBayes", ""),
    "svm": (learn.SupportVectorClassifier(), "weka.classifiers.functions.SMO", ""),
    "knn": (learn.NearestNeighbourClassifier(), "weka.classifiers.lazy.IBk", ""),
    "random-forest": (
        learn.ForestClassifier(random_state=0),
        "weka.classifiers.trees.RandomForest",
        "-I 100",
    ),
}


def run(folder: Path):
    real = bool(os.environ.get("THYROKIT_DATA"))
    split = _ann() if real else _made_up(1)
    name = "ann" if real else "made-up rows"
    yield from _beside_weka(folder, split, name)
    yield _beside_mlp(split, name)
    yield from _growth()


def _ann():
    folder = Path(os.environ["THYROKIT_DATA"], "uci")
    train, test = (np.loadtxt(folder / f"ann-{part}.data") for part in ("train", "test"))
    return train[:, :-1], train[:, -1].astype(int), test[:, :-1], test[:, -1].astype(int)


def _made_up(times):
    """An age, 15 rare flags and 5 skewed results; two rare classes follow thresholds, with a little noise."""
    rng, n = np.random.default_rng(times), times * (TRAIN_ROWS + TEST_ROWS)
    flags = rng.random((n, 15)) < np.geomspace(0.3, 0.005, 15)
    results = np.exp(rng.normal(size=(n, 5)) * [1.2, 0.4, 0.3, 0.2, 0.3]).round(2)
    X = np.column_stack([rng.integers(15, 90, n), flags, results])
    raised = (results[:, 0] > 5) & ~flags[:, 1]
    y = np.where(rng.random(n) < 0.004, rng.integers(1, 4, n), 3 - raised * (1 + (results[:, 4] < 0.85)))
    return X[: times * TRAIN_ROWS], y[: times * TRAIN_ROWS], X[times * TRAIN_ROWS :], y[times * TRAIN_ROWS :]


def _errors(model, split):
    X, y, test, truth = split
    return int((model.fit(X, y).predict(test) != truth).sum())


def _ten():
    for name, (model, weka, options) in WEKA.items():
        yield name, model, f"{weka} {options}"
    for name, (model, weka, options) in WEKA.items():
        boosted = learn.AdaBoostM1Classifier(model, random_state=0)
        yield f"boosted-{name}", boosted, f"weka.classifiers.meta.AdaBoostM1 -W {weka} -- {options}"


def _write_arff(path, X, y):
    columns = "".join(f"@attribute x{j} numeric\n" for j in range(X.shape[1]))
    header = f"@relation rows\n{columns}@attribute class {{1,2,3}}\n@data"
    np.savetxt(path, np.column_stack([X, y]), fmt="%.15g", delimiter=",", header=header, comments="")
    return path


def _beside_weka(folder, split, data):
    """Each side's best time of several, taken in turn, and enough for the JVM to compile Weka's code."""
    jar = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))
    if not (jar.exists() and shutil.which("java")):
        for name, model, _ in _ten():
            (seconds,) = side_by_side(partial(_errors, model, split))
            yield Timing(f"{name}: fit and predict, {data}", seconds, note="Weka is not installed")
        return
    files = _write_arff(folder / "train.arff", *split[:2]), _write_arff(folder / "test.arff", *split[2:])
    command = ["java", "-cp", jar, Path(__file__).with_name("WekaTimer.java"), *files]
    timings = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as weka:
        for name, model, request in _ten():
            ours, theirs = [], []
            while len(ours) < REPEATS or sum(theirs) < WARM_UP_SECONDS:
                print(request, file=weka.stdin, flush=True)
                seconds, weka_errors = weka.stdout.readline().split()
                theirs.append(float(seconds))
                start = time.perf_counter()
                errors = _errors(model, split)
                ours.append(time.perf_counter() - start)
            note = f"{errors} errors; Weka {weka_errors}"
            timings.append(Timing(f"{name}: fit and predict, {data}", min(ours), "Weka", min(theirs), note))
            yield timings[-1]
    means = [
        statistics.geometric_mean(times)
        for times in zip(*((t.seconds, t.peer_seconds) for t in timings), strict=True)
    ]
    yield Timing("Geometric mean of those ten", means[0], "Weka", means[1])


def _beside_mlp(split, data):
    ours = learn.RpropClassifier(random_state=0)
    peer = make_pipeline(StandardScaler(), MLPClassifier((ours.hidden,), random_state=0))
    X, y, test, truth = split
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        seconds, peer_seconds = side_by_side(partial(ours.fit, X, y), partial(peer.fit, X, y))
    note = f"{ours.score(test, truth):.2%} right; MLPClassifier {peer.score(test, truth):.2%}"
    return Timing(f"rprop: fit, {data}", seconds, "MLPClassifier", peer_seconds, note)


def _growth():
    usual, large = _made_up(1), _made_up(10)
    # Boosting costs its learner times its rounds, so one that runs all ten at both sizes stands for it.
    models = {name: model for name, model, _ in _ten() if name in (*WEKA, "boosted-bayes-net")}
    models["rprop"] = learn.RpropClassifier(random_state=0)
    models["neuro-fuzzy"] = learn.NeuroFuzzyClassifier(random_state=0)
    models["logistic"] = learn.LogisticClassifier()
    for name, model in models.items():
        (small,) = side_by_side(partial(_errors, model, usual))
        (seconds,) = side_by_side(partial(_errors, model, large), repeats=1)
        (one,) = side_by_side(partial(model.predict, large[2][:1]), repeats=9)
        before, after = (_peak_mib(model, split) for split in (usual, large))
        note = (
            f"ten times the rows take {seconds / small:.1f} times as long and {after / before:.1f} times "
            f"the memory ({after:.0f} MiB); one row is predicted in {one * 1000:.2f} ms"
        )
        yield Timing(
            f"{name}: fit and predict, {10 * (TRAIN_ROWS + TEST_ROWS):,} made-up rows", seconds, note=note
        )


def _peak_mib(model, split):
    """The most that Python and NumPy held at once; scikit-learn's C code keeps its own small buffers."""
    tracemalloc.start()
    _errors(model, split)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / (1 << 20)
