"""Interpret thyroid panels: the one path behind Python, the command line and HTTP."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from thyrokit.formats.output import carry_through
from thyrokit.panels import history, records
from thyrokit.panels.analytes import analytes
from thyrokit.panels.decide import decide
from thyrokit.panels.facts import find_facts
from thyrokit.panels.indices import indices as calculate_indices
from thyrokit.panels.inputs import open_inputs
from thyrokit.panels.lab import Lab, load_lab
from thyrokit.panels.measure import Measured, measure
from thyrokit.panels.opinion import Opinions, opinions
from thyrokit.panels.opinion_inputs import FLAGS as OPINION_FLAGS
from thyrokit.panels.rules import rule_book
from thyrokit.panels.sheet import Sheet, blank

BATCH = 50_000


def interpret(source: Any, **options: Any) -> pl.DataFrame:
    """One record for each panel, in input order. `.to_dicts()` gives them as dictionaries.

    `source` is a path, a folder, a list of paths, a mapping, a list of mappings, or a pandas or Polars frame.
    The options are those of `Interpretation`, which also streams and says how the columns were understood.

    >>> interpret({"tsh": 6.8, "ft4": "11 pmol/L"}, lab="roche")["pattern"][0]
    'overt_hypothyroid'
    """
    return pl.concat(Interpretation(source, **options).batches())


class Interpretation:
    """Panels ready to be interpreted, a batch at a time.

    Parameters
    ----------
    lab : a shipped assay (roche, abbott, siemens, beckman), or the path of a laboratory's TOML file
    units : "si" or "conventional", for results that come with no unit
    columns : {heading: field}, for headings that are not recognised
    date_order : "dmy" or "mdy", for dates that do not show it
    sheet : a workbook's sheet, by name or number
    explain : whether to name the inputs that moved the opinion
    indices : whether to add the SPINA and TSH indices
    """

    def __init__(
        self,
        source: Any,
        *,
        lab: str | os.PathLike[str] | Lab | None = None,
        units: str | None = None,
        columns: Mapping[str, str] | None = None,
        date_order: str | None = None,
        sheet: str | None = None,
        explain: bool = False,
        indices: bool = False,
    ) -> None:
        self.lab = load_lab(lab, units)
        if date_order:
            self.lab = replace(self.lab, date_order=date_order)
        self.inputs = open_inputs(source, self.lab, columns or {}, sheet)
        self.explain, self.indices = explain, indices
        self.rows = sum(table.rows or 0 for table, _ in self.inputs.tables)  # may be an estimate
        self._book = rule_book(self.lab)
        self._assay_matters = 0
        layouts = [layout for _, layout in self.inputs.tables]
        found = {test for layout in layouts for test in layout.tests} or {"tsh"}
        self._tests = [
            name for name in analytes() if name in found or (name == "fti" and {"tt4", "t4u"} <= found)
        ]
        self._follows_patients = any({"patient", "collected"} <= layout.fields.keys() for layout in layouts)
        self._status = any(name.endswith("_status") for layout in layouts for name in layout.fields)
        self._carried = list(dict.fromkeys(header for layout in layouts for header in layout.kept))

    @property
    def messages(self) -> list[str]:
        """For the person running it; complete once the batches have been read."""
        if not self._assay_matters:
            return self.inputs.messages
        count = "1 report has" if self._assay_matters == 1 else f"{self._assay_matters:,} reports have"
        advice = "Name your assay or your settings with --lab, or send the intervals with the results."
        return [*self.inputs.messages, f"{count} a result whose flag depends on the assay. {advice}"]

    def batches(self, flat: bool = False) -> Iterator[pl.DataFrame]:
        """The records. With `flat`, parts have dotted names and lists are joined by ";", as in CSV."""
        self._assay_matters, done, earlier = 0, 0, None
        if self._follows_patients:
            panels = (measure(sheet, history.TESTS, self.lab) for sheet in self._sheets())
            earlier = history.earlier_panels((history.summary(p, self.lab) for p in panels), self.lab)
        for sheet in self._sheets():
            past = None if earlier is None else earlier.slice(done, sheet.height)
            yield self._records(measure(sheet, self._tests, self.lab), past, done, flat)
            done += sheet.height

    def _sheets(self) -> Iterator[Sheet]:
        for table, layout in self.inputs.tables:
            for batch in table.batches(BATCH):
                yield Sheet(table, layout, batch, named=len(self.inputs.tables) > 1)

    def _records(self, panels: Measured, past: pl.DataFrame | None, done: int, flat: bool) -> pl.DataFrame:
        sheet, who = panels.sheet, panels.who
        facts = find_facts(panels, past, self._book, self.lab)
        opinion = _opinions(panels, self.explain)
        likeliest = opinion.probabilities.argmax(axis=1)
        sureness = opinion.probabilities[np.arange(sheet.height), likeliest]
        facts |= {
            "opinion": likeliest.astype(np.uint8),
            "opinion_sure": sureness >= self.lab.limit("opinion_holds"),
        }
        report = records.decision_columns(*decide(facts, opinion.classes, self._book))
        undecided = [test.any_assay & (np.bitwise_count(test.flags) > 1) for test in panels.tests.values()]
        self._assay_matters += int(np.logical_or.reduce(undecided).sum())

        columns = [
            _ids(sheet, done),
            records.coded(
                "status", ("ok", "no_results", "error"), np.where(sheet.errors, 2, facts["no_results"])
            ),
            sheet.problems(flat),
            who.column("patient"),
            who.column("collected"),
            records.number("age", np.floor(who["age"] * 1000 + 1e-6) / 1000, 3),
            who.column("sex"),
            report["context"],
            who.column("context_words"),
            *(
                column
                for test in panels.tests.values()
                for column in records.result_columns(test, self._status)
            ),
            *map(report.get, ("pattern", "alternatives", "treatment", "urgency", "review", "review_reasons")),
            records.comment_column(report["comment"], report["after_earlier"], past),
            *map(report.get, ("next_steps", "assumptions", "rules", "sources")),
            *records.opinion_columns(opinion, likeliest, report["withheld"]),
        ]
        if past is not None:
            columns += records.history_columns(
                past, *map(self.lab.limit, ("real_tsh_change", "real_ft4_change"))
            )
        if self.indices:
            found = calculate_indices(panels, facts).items()
            columns += [records.number(f"indices.{name}", index, 2) for name, index in found]
        ours = pl.DataFrame(columns)
        kept = [
            sheet.batch[name] if name in sheet.layout.kept else blank(name, sheet.height)
            for name in self._carried
        ]
        return carry_through(ours if flat else records.nested(ours), pl.DataFrame(kept))


def _ids(sheet: Sheet, done: int) -> pl.Series:
    """The input's own ids, or else each panel's number in the run."""
    if "id" in sheet.layout.fields:
        return sheet.batch[sheet.layout.fields["id"].header].alias("id")
    return pl.Series("id", np.arange(done + 1, done + sheet.height + 1)).cast(pl.String)


def _opinions(panels: Measured, explain: bool) -> Opinions:
    numbers = {name: panels.who.values[name] for name in ("age", *OPINION_FLAGS) if name in panels.who.values}
    for name, test in panels.tests.items():
        numbers |= {name: test.result.value, f"{name}_low": test.usual_low, f"{name}_high": test.usual_high}
    return opinions(
        pl.DataFrame([*map(pl.Series, numbers, numbers.values()), panels.who.column("sex")]), explain
    )
