"""From a batch of cells to flagged results and their context."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from thyrokit.panels.analytes import analytes
from thyrokit.panels.context import Context, read_context
from thyrokit.panels.intervals import HIGH, NORMAL, Judged, judge
from thyrokit.panels.lab import Lab
from thyrokit.panels.results import Result, read_result, with_derived_index
from thyrokit.panels.sheet import Sheet


@dataclass
class Measured:
    sheet: Sheet
    who: Context
    tests: dict[str, Judged]
    fti_derived: np.ndarray

    def flags(self, name: str) -> np.ndarray:
        return self.tests[name].flags if name in self.tests else np.zeros(self.sheet.height, np.uint8)

    def value(self, name: str) -> np.ndarray:
        return self.tests[name].result.value if name in self.tests else self.who.unknown

    def best_of(self, names: Sequence[str]) -> dict[str, np.ndarray]:
        """For each of these tests, the panels in which it is the first that has a flag."""
        chosen, taken = {}, np.zeros(self.sheet.height, bool)
        for name in names:
            if name in self.tests:
                chosen[name] = (self.flags(name) > 0) & ~taken
                taken = taken | chosen[name]
        return chosen


def measure(sheet: Sheet, names: Collection[str], lab: Lab) -> Measured:
    who = read_context(sheet, lab)
    results: dict[str, Result] = {name: read_result(sheet, analytes()[name], who, lab) for name in names}
    derived = np.zeros(sheet.height, bool)
    if {"fti", "tt4", "t4u"} <= results.keys():
        derived = with_derived_index(results["fti"], results["tt4"], results["t4u"])
    panels = Measured(
        sheet, who, {name: judge(result, who, lab) for name, result in results.items()}, derived
    )
    if "tpo" in results:
        tpo = panels.flags("tpo")
        measured = np.where(tpo == HIGH, 1, np.where((tpo > 0) & (tpo <= NORMAL + 1), 0, np.nan))
        who.values["tpo_positive"] = np.fmax(who["tpo_positive"], measured)
    return panels
