"""Deciding what each column of a table of nodules is."""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import NamedTuple

from thyrokit.errors import InputError
from thyrokit.nodules.findings import FINDINGS, FLAGS, listed, quoted, read_data
from thyrokit.nodules.sizes import read_unit

IGNORE = "ignore"
FIELDS = (
    "id", "patient", "date", "exam", "age", "dob", "sex", "side", "size_mm", "earlier_size_mm",
    "earlier_date", *FINDINGS, "bethesda", *FLAGS, "stated_level", "report",
)  # fmt: skip
_SIZES = ("size_mm", "earlier_size_mm", "axis")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_HINT = re.compile(r"\b(?:y(?:es)?\s*/\s*no?|[01]\s*/\s*[01]|[mf]\s*/\s*[mf])\b", re.I)
_FILLER = frozenset({"nodule", "lesion", "thyroid", "of", "in", "the", "has", "is", "present"})
_NAMES_ONLY = ("id", "patient", "date", "exam", "side", "report")  # where a second column can do no harm


class Column(NamedTuple):
    header: str
    field: str
    unit: str | None = None


def _words(header: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(_HINT.sub(" ", header[:200]))]


def _keys(words: list[str]) -> list[str]:
    """The forms under which a name is looked up: as written, and then in any order without filler."""
    telling = sorted(word.removesuffix("s") for word in words if word not in _FILLER)
    return ["".join(words).removesuffix("s"), " ".join(telling)]


@cache
def _fields() -> dict[str, str]:
    vocabulary = read_data("vocabulary")
    fields: dict[str, str] = {}
    for name, entry in (vocabulary["columns"] | vocabulary["signs"]).items():
        for spelling in (name.removesuffix("_mm"), entry.get("label", name), *entry["also"]):
            fields |= dict.fromkeys(_keys(_words(spelling)), name)
    del fields[""]
    return fields


@lru_cache(maxsize=1024)
def recognise(header: str) -> Column | None:
    words = _words(re.sub(r"(?i)(?<=size)(?=[cm]m$)", " ", header))
    if words == ["nodules"]:  # a count or a list, where "nodule" is a name
        return None
    units = {unit for word in words if (unit := read_unit(word))}
    for key in _keys([word for word in words if not read_unit(word)]):
        name = _fields().get(key)
        if name and len(units) <= (name in _SIZES):
            return Column(header, name, min(units, default=None))
    return None


def is_known(header: str) -> bool:
    return recognise(header) is not None


@dataclass
class Layout:
    """Which column holds what. `doubts` has a sentence for each unread heading that looks clinical."""

    columns: dict[str, Column] = field(default_factory=dict)
    axes: list[Column] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)

    @property
    def read(self) -> list[Column]:
        return [*self.columns.values(), *self.axes]

    def headers(self, *fields: str) -> list[str]:
        return [self.columns[name].header for name in fields if name in self.columns]

    def messages(self) -> list[str]:
        read = [
            header if header == name else f"{header} as {name}" + f" in {unit}" * (unit == "cm")
            for header, name, unit in self.read
        ]
        others = [header for header in self.others if header not in self.doubts]
        carried = [f"Columns not read: {', '.join(others)}."] if others else []
        return [f"Columns read: {', '.join(read)}.", *carried, *self.doubts.values()]


def layout_of(headers: Sequence[str], mapped: Mapping[str, str] | None = None) -> Layout:
    """`mapped` names the field of a heading, or `ignore`."""
    mapped = _checked(headers, mapped or {})
    found: dict[str, list[Column]] = {}
    for header in headers:
        if column := recognise(mapped.get(header, header)):
            found.setdefault(column.field, []).append(column._replace(header=header))
    layout = Layout()
    axes = found.pop("axis", [])
    if "size_mm" not in found and 2 <= len(axes) <= 3:
        layout.axes = axes
    for name, rivals in found.items():
        chosen = [c for c in rivals if c.header in mapped] or [c for c in rivals if c.header.lower() == name]
        if len(chosen or rivals) > 1 and name not in _NAMES_ONLY:
            raise InputError(
                f"The columns {listed([quoted(c.header) for c in chosen or rivals])} each look like {name}. "
                f"Remove one, or set it aside with --map 'HEADING={IGNORE}'."
            )
        layout.columns[name] = (chosen or rivals)[0]
    read = {column.header for column in layout.read}
    layout.others = [header for header in headers if header not in read]
    layout.doubts = {h: doubt for h in layout.others if h not in mapped and (doubt := _doubt(h, layout))}
    useful = {*FINDINGS, *FLAGS, *read_data("vocabulary")["signs"], "size_mm", "bethesda", "report"}
    if headers and not layout.axes and useful.isdisjoint(layout.columns):
        raise InputError(
            f"No column describes a nodule. Found: {', '.join(map(quoted, headers[:12]))}. Expected some of: "
            f"size_mm, {', '.join(FINDINGS)}, report. Name a column with --map 'HEADING=size_mm', "
            "or give the text of a report with --report."
        )
    return layout


def _checked(headers: Sequence[str], mapped: Mapping[str, str]) -> dict[str, str]:
    by_case = {header.casefold(): header for header in headers}
    for name in mapped.values():
        if name != IGNORE and not recognise(name):
            fields = ", ".join(FIELDS)
            raise InputError(
                f"There is no field {quoted(name)} to map a column to. Use {IGNORE}, or: {fields}."
            )
    return {
        by_case[header.casefold()]: name for header, name in mapped.items() if header.casefold() in by_case
    }


def _doubt(header: str, layout: Layout) -> str | None:
    if column := recognise(header):
        if column.field in _NAMES_ONLY:
            return None
        rival = layout.columns.get("size_mm" if column.field == "axis" else column.field)
        if rival:
            return (
                f"Column {quoted(header)} was not used, because {quoted(rival.header)} gives {rival.field}."
            )
    words = _words(header)
    joined = "".join(words)
    close = difflib.get_close_matches(joined, _fields(), n=1, cutoff=0.82) if len(joined) > 3 else []
    nearest = _fields()[close[0]] if close and _fields()[close[0]] not in (*_NAMES_ONLY, "axis") else None
    stems = tuple(read_data("vocabulary")["clinical"])
    if not (column or nearest or any(word.startswith(stems) or read_unit(word) for word in (*words, joined))):
        return None
    fix = f"If it is {nearest}, rename it" if nearest else "If it matters, rename it to a known column"
    return f"Column {quoted(header)} looks clinical but was not understood or used. {fix} or use --map."
