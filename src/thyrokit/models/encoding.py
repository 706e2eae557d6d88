"""How a predictor turns its input columns into the numbers that its method works on."""

from typing import TypedDict

import numpy as np

# No method tells values this far out from values farther out, and their squares stay finite.
FARTHEST = 1e9


class Encoding(TypedDict):
    """`states` has an entry for each input column; the arrays have one for each encoded column."""

    states: list[np.ndarray | None]  # a nominal column's sorted values
    source: np.ndarray  # the input column
    state: np.ndarray  # -1 for a number, else the state that this 0/1 column marks
    fill: np.ndarray  # stands in for a missing value
    pivot: np.ndarray  # where knee > 0, x becomes asinh((x - pivot) / knee)
    knee: np.ndarray
    offset: np.ndarray  # last, x becomes (x - offset) / scale
    scale: np.ndarray


def state_codes(values: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Each value's position in the sorted `states`; `len(states)` if it is missing or not among them."""
    codes = np.searchsorted(states, values)
    return np.where(np.append(states, np.nan)[codes] == values, codes, len(states))


def expand(encoding: Encoding, X: np.ndarray) -> np.ndarray:
    """The encoded columns, one a row, before filling and scaling."""
    columns = np.ascontiguousarray(X.T)[encoding["source"]]
    for source, states in enumerate(encoding["states"]):
        if states is not None:
            codes, marks = state_codes(X[:, source], states), encoding["source"] == source
            columns[marks] = np.where(codes < len(states), codes == encoding["state"][marks, None], np.nan)
    return columns


def encode(encoding: Encoding, X: np.ndarray) -> np.ndarray:
    """The encoded columns, one a row: sums over columns or classes are much faster that way round."""
    columns = expand(encoding, X)
    np.copyto(columns, encoding["fill"][:, None], where=np.isnan(columns))
    with np.errstate(over="ignore"):
        for j in np.flatnonzero(encoding["knee"]):
            columns[j] = np.arcsinh((columns[j] - encoding["pivot"][j]) / encoding["knee"][j])
        columns -= encoding["offset"][:, None]
        columns /= encoding["scale"][:, None]
    return np.clip(columns, -FARTHEST, FARTHEST, out=columns)


def decode(encoding: Encoding, encoded: np.ndarray) -> np.ndarray:
    """Encoded values, whose last axis runs over the encoded columns, in their columns' own units."""
    values = encoded * encoding["scale"] + encoding["offset"]
    bent = encoding["pivot"] + encoding["knee"] * np.sinh(np.clip(values, -100, 100))
    return np.where(encoding["knee"] > 0, bent, values)
