"""Which test a result is: by the site's own codes, else by LOINC, else by whole name."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from thyrokit.formats.long import CONTEXT_CODES
from thyrokit.panels.analytes import (
    analyte_by_loinc,
    analyte_by_name,
    analytes,
    is_blood_spot_loinc,
    is_other_thyroid_test,
    local_meaning,
    looks_thyroid,
)
from thyrokit.panels.reading.columns import read_header
from thyrokit.panels.shipped import shipped

_LOINC = re.compile(r"\d{3,6}-\d")
_REMEDY = "Say which test it is in the laboratory's settings (--lab)."
CONTEXT_ROWS = ("pregnant", "gestation_weeks")  # may stand in a table as if they were tests


class Match(NamedTuple):
    analyte: str | None = None
    blood_spot: bool = False
    named_unit: str | None = None  # as in "Free T4 (ng/dL)"
    unread: str | None = None  # the name of a test that looks relevant and was not understood
    context: str | None = None  # one of CONTEXT_ROWS
    test_fault: str | None = None
    test_problem: str | None = None


class Matcher:
    def __init__(self, local: Mapping[str, str]) -> None:
        self._local = local
        self.match = lru_cache(maxsize=50_000)(self._match)

    def wanted(self, code: str | None, name: str | None) -> bool:
        match = self.match(code, name)
        return bool(match.analyte or match.unread or match.test_fault)

    def _match(self, code: str | None, name: str | None) -> Match:
        codes, names = (
            [line[:200] for line in text.split("\n")[:20]] if text else [] for text in (code, name)
        )
        for text in codes + names:
            if meaning := local_meaning(text, self._local):
                return Match(meaning if meaning in analytes() else None, any(map(is_blood_spot_loinc, codes)))

        by_loinc = {text: found for text in codes + names if (found := analyte_by_loinc(text))}
        columns = {text: column for text in codes + names if (column := read_header(text))}
        by_name = {text: column.field for text, column in columns.items() if column.field in analytes()}
        by_name |= {text: found for text in codes + names if (found := analyte_by_name(text))}
        said = by_loinc | by_name
        spot = any(map(is_blood_spot_loinc, codes)) or bool(
            re.search(shipped("long")["specimens"]["blood_spot"], (name or "").lower())
        )
        if not said:
            contexts = [CONTEXT_CODES.get(text) for text in codes] + [
                column.field for column in columns.values()
            ]
            context = next((field for field in contexts if field in CONTEXT_ROWS), None)
            relevant = any(map(looks_thyroid, codes + names)) and not any(
                map(is_other_thyroid_test, codes + names)
            )
            return Match(unread=(names + codes)[0] if relevant and not context else None, context=context)

        (first, analyte), *others = said.items()
        rivals = [text for text, found in others if found != analyte]
        rivals += [text for text in names if text not in said and is_other_thyroid_test(text)]
        if rivals:
            if not by_loinc and first not in names and rivals[0] not in said:
                return Match()  # a local code T3 that is named "T3 uptake"
            label = analytes()[analyte].label
            return Match(
                test_fault=f"{first!r} means {label}, but the same result is called {rivals[0]!r}. {_REMEDY}"
            )
        unit = next((columns[text].unit for text in by_name if text in columns and columns[text].unit), None)
        return Match(
            analyte, spot, unit, test_problem=None if by_loinc else _doubt(analyte, codes, names, said)
        )


def _doubt(analyte: str, codes: list[str], names: list[str], said: Mapping[str, str]) -> str | None:
    """A match by name is in doubt if an unknown LOINC code or an unknown name goes with it."""
    unknown = [text for text in codes if _LOINC.fullmatch(text)]
    if names and not any(text in said for text in names):
        unknown += names
    if not unknown:
        return None
    label = analytes()[analyte].label
    return f"{unknown[0]!r} is not known, and was read as {label} from {next(iter(said))!r}. {_REMEDY}"
