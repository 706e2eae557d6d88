"""The made-up panels on which the second opinion's student learns: archive rows, shaken and partly hidden."""

from collections.abc import Callable, Iterator

import numpy as np

from thyrokit.panels.opinion.inputs import ARCHIVE_INTERVALS, FLAGS, INPUTS, LOG_WIDTHS, RESULTS
from thyrokit.studies.garvan_network import Batch

ROW = {name: row for row, name in enumerate(INPUTS)}
# What a present-day laboratory orders, and how often the student sees it. The rest are random sets of tests.
ORDERS = {("tsh",): 0.15, ("tsh", "ft4"): 0.25, ("tsh", "ft4", "ft3"): 0.2, ("tsh", "ft4", "tt3"): 0.05}
BATCH_ROWS = 256


def with_free_t3(columns: np.ndarray) -> np.ndarray:
    """The archive's rows with T3 / T4U in the place of FT3."""
    log_ratio = _logarithm(columns, "tt3") - _logarithm(columns, "t4u")
    columns = columns.copy()
    columns[ROW["ft3"]] = (log_ratio - np.log(ARCHIVE_INTERVALS["ft3"][0])) / LOG_WIDTHS["ft3"]
    return columns


def _logarithm(columns: np.ndarray, name: str) -> np.ndarray:
    return np.asarray(np.log(ARCHIVE_INTERVALS[name][0]) + columns[ROW[name]] * LOG_WIDTHS[name])


def shaken(columns: np.ndarray, spread: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Copies with noise of `spread` intervals on about half of the results. FTI follows TT4 / T4U."""
    noise = random.normal(0, 1, (len(RESULTS), columns.shape[1])) * spread
    noise *= random.random(noise.shape) < 0.5
    noise[ROW["t4u"]] /= 2
    of_ratio = noise[ROW["tt4"]] * LOG_WIDTHS["tt4"] - noise[ROW["t4u"]] * LOG_WIDTHS["t4u"]
    noise[ROW["ft4"]] = of_ratio / LOG_WIDTHS["ft4"] + noise[ROW["ft4"]] / 8
    columns = columns.copy()
    columns[: len(RESULTS)] += noise
    columns[ROW["age"]] += random.normal(0, 4, columns.shape[1])
    return columns


def hidden(columns: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Copies with inputs hidden at random, and which of them are of use.

    In the archive, which tests were done says much about the diagnosis. A copy is of use only if its row has
    every test that the copy is meant to show, so that a test's absence says nothing.
    """
    rows = columns.shape[1]
    shown = random.random(columns.shape) < 0.8
    order = random.choice(len(ORDERS) + 1, rows, p=[*ORDERS.values(), 1 - sum(ORDERS.values())])
    shown[: len(RESULTS)] = random.random((len(RESULTS), rows)) < 0.55
    shown[ROW["tsh"]] |= random.random(rows) < 0.5
    for number, tests in enumerate(ORDERS):
        shown[: len(RESULTS), order == number] = np.isin(RESULTS, tests)[:, None]
    shown[ROW["tt3"]] &= ~shown[ROW["ft3"]]
    shown[ROW["tbg"]] = ~shown[: ROW["tbg"]].any(axis=0) & shown[ROW["tbg"]]
    answered = random.uniform(-0.3, 1.1, rows)  # often no box at all, sometimes every one
    shown[-len(FLAGS) :] = random.random((len(FLAGS), rows)) < answered
    shown[ROW["on_levothyroxine"]] |= random.random(rows) < 0.3
    columns = with_free_t3(columns)
    of_use = ~(shown & np.isnan(columns))[: len(RESULTS)].any(axis=0)
    return np.where(shown, columns, np.nan), of_use


def lessons(
    columns: np.ndarray,
    weights: np.ndarray,
    teacher: Callable[[np.ndarray], np.ndarray],
    rows: int,
    random: np.random.Generator,
) -> Iterator[Batch]:
    """Endless batches. The teacher always sees the whole panel; the student sees it whole or partly hidden.

    Cross-entropy on the hidden copies makes the student average over what it cannot see.
    """

    def sample(spreads: list[float], shares: list[float]) -> np.ndarray:
        chosen = random.choice(len(weights), rows // 2, p=weights / weights.sum())
        return shaken(columns[:, chosen], random.choice(spreads, len(chosen), p=shares), random)

    # Copies that will be hidden stay near real panels, since their mix decides the probabilities.
    near, far = sample([0.06, 0.8], [0.97, 0.03]), sample([0.1, 0.3, 0.8], [0.4, 0.45, 0.15])
    boxes = far[-len(FLAGS) - 2 :]  # with age and sex
    np.copyto(boxes, random.permuted(boxes, axis=1), where=random.random(boxes.shape) < 0.25)
    of_near, of_far = teacher(near), teacher(far)
    while True:
        partial, of_use = hidden(near, random)
        whole = slice(random.integers(2), None, 2)
        inputs = np.hstack([partial[:, of_use], near[:, whole], far]).T.copy()
        targets = np.hstack([of_near[:, of_use], of_near[:, whole], of_far]).T.copy()
        order = random.permutation(len(inputs))
        for batch in order[: len(order) // BATCH_ROWS * BATCH_ROWS].reshape(-1, BATCH_ROWS):
            yield inputs[batch].T.copy(), targets[batch].T
