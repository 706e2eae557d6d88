import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import train_test_split

from thyrokit import InputError
from thyrokit.evaluation import resampling

LABELS = np.repeat(["a", "b", "c"], [60, 30, 10])


def test_fixed_split():
    [(train, test)] = resampling.fixed_split(3, 2)

    assert (train.tolist(), test.tolist()) == ([0, 1, 2], [3, 4])


def test_holdout_is_the_one_that_scikit_learn_users_get():
    [split] = resampling.stratified_holdout(LABELS, seed=3)

    _, expected = train_test_split(np.arange(100), test_size=0.3, stratify=LABELS, random_state=3)
    assert split.test.tolist() == expected.tolist()


def test_folds_share_out_each_class():
    for _, test in resampling.stratified_folds(LABELS):
        assert np.unique(LABELS[test], return_counts=True)[1].tolist() == [12, 6, 2]


@given(st.integers(0, 1000))
def test_each_row_is_tested_once_and_never_beside_its_group(seed):
    groups = np.random.default_rng(seed).integers(25, size=100)

    splits = resampling.stratified_folds(LABELS, 4, seed, groups)

    assert sorted(np.concatenate([split.test for split in splits])) == list(range(100))
    assert not any(set(groups[train]) & set(groups[test]) for train, test in splits)


@given(st.lists(st.integers(0, 30), min_size=20).filter(lambda times: len(set(times)) > 3))
def test_time_folds_train_on_all_of_the_past_and_nothing_else(times):
    times = np.array(times)

    splits = resampling.time_folds(times, 3)

    assert len(splits) == 3
    assert times[splits[-1].test].max() == times.max()
    for train, test in splits:
        assert train.tolist() == np.flatnonzero(times < times[test].min()).tolist()


def test_duplicate_rows_share_a_group_even_with_blanks():
    frame = pl.DataFrame({"x": [1, None, 1, None, 1], "y": ["a", "b", "a", "b", "c"]})

    assert resampling.duplicate_groups(frame).tolist() == [0, 1, 0, 1, 4]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: resampling.stratified_folds(LABELS, 1), "at least 2 folds"),
        (lambda: resampling.stratified_folds(LABELS, 61), "largest class has 60"),
        (lambda: resampling.stratified_folds(LABELS, 5, groups=LABELS), "from 3 groups"),
        (lambda: resampling.time_folds([1, 1, 2, 2], 2), "there are 2"),
        (lambda: resampling.stratified_holdout(["a", "a", "a", "b"]), "Cannot hold out 30%"),
    ],
)
def test_impossible_splits_are_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()
