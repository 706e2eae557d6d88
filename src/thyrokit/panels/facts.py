"""Reduce each panel to the yes-or-no facts that the rules ask about."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from thyrokit.panels.analytes import HORMONES, T3_TESTS, T4_TESTS
from thyrokit.panels.columns import yes_no_fields
from thyrokit.panels.grid import readings
from thyrokit.panels.intervals import HIGH, LOW, NORMAL
from thyrokit.panels.lab import ASSAYS, Lab
from thyrokit.panels.measure import Measured
from thyrokit.panels.rules import RuleBook
from thyrokit.panels.sheet import floats

Facts = dict[str, np.ndarray]

# Why a flag is indeterminate.
CENSORED, NO_CHILD_BAND = 1, 2
_HISTORY_NUMBERS = (
    "days_since_tsh", "days_since_ft4", "tsh_change", "ft4_change", "days_on_same_side", "days_in_same_band",
)  # fmt: skip
_HISTORY_FACTS = (
    "earlier_stimulated",
    "earlier_t4_high",
    "earlier_tpo",
    "ft4_not_comparable",
    "earlier_marked",
)


def find_facts(panels: Measured, history: pl.DataFrame | None, book: RuleBook, lab: Lab) -> Facts:
    """Booleans and small codes, a place for each panel. Panels with equal facts get equal reports."""
    who, tests, height = panels.who, panels.tests, panels.sheet.height
    no, serum = np.zeros(height, bool), ~panels.who.blood_spot

    def any_test(rows: dict[str, np.ndarray]) -> np.ndarray:
        return np.logical_or.reduce([no, *rows.values()])

    def past(name: str) -> np.ndarray:
        return who.unknown if history is None else floats(history[name])

    facts: Facts = {name: who[name] == 1 if name in who.values else no for name in yes_no_fields()}
    numbers = {
        name: who[name] for name in ("age", "gestation_weeks", "weeks_on_dose", "target_low", "target_high")
    }
    numbers |= {name: who[name] for name in ("pregnant", "on_levothyroxine", "tpo_positive")}
    numbers |= {name: past(name) for name in _HISTORY_NUMBERS}
    by_assay = {}
    for group, names in (("tsh", ("tsh",)), ("t4", T4_TESTS), ("t3", T3_TESTS)):
        by_assay[group] = _describe(panels, group, names, facts, numbers)

    value = panels.value("tsh")
    comparator = tests["tsh"].result.comparator if "tsh" in tests else np.zeros(height, np.int8)
    hormones = {name: test for name, test in tests.items() if name in HORMONES}
    facts["result_unread"] = any_test({name: test.result.unread for name, test in hormones.items()})
    facts["tsh_borrowed"] = no
    if history is not None:
        lacking = np.isnan(value) & ~(tests["tsh"].result.unread if "tsh" in tests else no) & serum
        facts["tsh_borrowed"] = borrowed = (
            lacking & (facts["t4_flags"] > 0) & (numbers["days_since_tsh"] <= lab.limit("add_on_days"))
        )
        earlier = (
            history["earlier_by_assay"].fill_null(0).to_numpy().view(np.uint8).reshape(-1, len(ASSAYS)).T
        )
        by_assay["tsh"] = np.where(borrowed, earlier, by_assay["tsh"])
        facts["tsh_flags"] = np.where(borrowed, np.bitwise_or.reduce(earlier), facts["tsh_flags"])
        value = np.where(borrowed, past("earlier_tsh"), value)
        comparator = np.where(borrowed, past("earlier_comparator"), comparator)
        numbers["days_since_tsh"] = np.where(np.isnan(value), np.nan, numbers["days_since_tsh"])
    below, above = (comparator == 1) | (comparator == 2), comparator >= 3
    numbers["tsh_least"] = np.where(below, 0, np.where(comparator == 3, np.nextafter(value, np.inf), value))
    numbers["tsh_most"] = np.where(above, np.inf, np.where(comparator == 1, np.nextafter(value, 0), value))
    facts["readings"] = np.where(serum, readings(by_assay["tsh"], by_assay["t4"], by_assay["t3"]), readings())

    t4 = [tests[name] for name in T4_TESTS if name in tests]
    numbers["any_t4_to_low"] = np.fmin.reduce(
        [who.unknown, *(np.where(t.result.above, np.nan, t.to_low) for t in t4)]
    )
    numbers["any_t4_to_high"] = np.fmax.reduce(
        [who.unknown, *(np.where(t.result.below, np.nan, t.to_high) for t in t4)]
    )
    beyond = [
        (t.result.below & (t.by_assay == LOW).any(0)) | (t.result.above & (t.by_assay == HIGH).any(0))
        for t in t4
    ]
    table = pl.DataFrame([pl.Series(name, x, nan_to_null=True) for name, x in numbers.items()])
    table = table.hstack([who.column("sex"), pl.Series("tsh_off_scale", above)])
    derived = table.select(book.facts).fill_null(False)
    facts |= dict(zip(derived.columns, derived.to_numpy().T, strict=True))
    for name in ("t4_extremely_low", "t4_extremely_high"):
        facts[name] = facts[name] & serum

    trab, tt4 = panels.flags("trab"), panels.flags("tt4")
    facts |= {name: past(name) == 1 for name in _HISTORY_FACTS}
    facts |= {
        "earlier_tsh_high": past("earlier_flags") == HIGH,
        "earlier_tsh_low": past("earlier_flags") == LOW,
        "t4_off_scale": np.logical_or.reduce([no, *beyond]) & serum,
        "t4_is_total": facts["t4_test"] == T4_TESTS.index("tt4"),
        "t3_is_total": facts["t3_test"] == T3_TESTS.index("tt3"),
        "t4_may_be_low": (facts["t4_flags"] & LOW > 0) & serum,
        "total_t4_out": (tt4 == LOW) | (tt4 == HIGH),
        "totals_out": ((tt4 | panels.flags("tt3") | panels.flags("t4u")) & (LOW | HIGH) > 0)
        | (panels.value("tbg") > 0),
        "blood_spot": who.blood_spot,
        "screen_tsh_high": who.blood_spot & (facts["tsh_flags"] & HIGH > 0),
        "screen_t4_low": who.blood_spot & (facts["t4_flags"] == LOW),
        "tpo_measured": ~np.isnan(panels.value("tpo")),
        "trab_measured": ~np.isnan(panels.value("trab")) | (trab > 0),
        "trab_positive": trab == HIGH,
        "trab_negative": (trab > 0) & (trab <= LOW | NORMAL),
        "fti_derived": panels.fti_derived,
        "interval_conflict": any_test({name: test.result.conflict for name, test in tests.items()}),
        "not_final": any_test({name: test.result.not_final for name, test in tests.items()}),
        "corrected": any_test({name: test.result.corrected for name, test in tests.items()}),
        "every_assay": any_test({name: test.any_assay for name, test in tests.items()}),
        "child_interval_missing": any_test({name: test.child_without_band for name, test in tests.items()}),
        "no_results": ~any_test(
            {name: ~np.isnan(panels.value(name)) | (panels.flags(name) > 0) for name in tests}
        ),
        "has_problem": panels.sheet.errors | panels.sheet.doubts,
    }
    return facts


def _describe(panels: Measured, group: str, names: Sequence[str], facts: Facts, numbers: Facts) -> np.ndarray:
    """Adds what is known of the preferred test of a group, and returns its possible flags on each assay."""
    height = panels.sheet.height
    by_assay, (test, doubt) = np.zeros((1, height), np.uint8), np.zeros((2, height), np.uint8)
    any_assay = np.zeros(height, bool)
    position = to_low = to_high = panels.who.unknown
    for name, rows in panels.best_of(names).items():
        if rows.any():
            judged = panels.tests[name]
            by_assay = by_assay + judged.by_assay * rows
            test[rows] = names.index(name)
            why = np.where(judged.child_without_band, NO_CHILD_BAND, CENSORED * ~judged.any_assay)
            doubt += (why * (rows & (np.bitwise_count(judged.flags) > 1))).astype(np.uint8)
            any_assay |= rows & (judged.any_assay | judged.child_without_band)
            position, to_low, to_high = (
                np.where(rows, new, old)
                for new, old in (
                    (judged.position, position),
                    (judged.to_low, to_low),
                    (judged.to_high, to_high),
                )
            )
    facts |= {
        f"{group}_flags": np.bitwise_or.reduce(by_assay),
        f"{group}_test": test,
        f"{group}_doubt": doubt,
    }
    facts[f"{group}_assay_unknown"] = any_assay
    numbers |= {f"{group}_position": position, f"{group}_to_low": to_low, f"{group}_to_high": to_high}
    return by_assay
