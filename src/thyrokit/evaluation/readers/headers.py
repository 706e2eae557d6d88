"""What the headers of a reader study's table mean."""

import re
import unicodedata
from collections.abc import Sequence

from thyrokit.errors import InputError

_READER_WORDS = "reader|rater|radiologist|observer"
_READER_COLUMN = re.compile(rf"({_READER_WORDS})( id| name| no| number)?")
_CASE_COLUMN = re.compile(
    r"(case|nodule|lesion|image|exam|sample|record|accession)( ?id| no| number)?|id|.* id"
)
_PERSON_COLUMN = re.compile(r"(patient|subject)( ?id| no| number)?|mrn")
# "Reader 1 margin", "margin_rater_b", "r2_margin"; failing those, "margin_a" and "margin2".
_NAMED_READER = re.compile(rf"\b(?:(?:{_READER_WORDS})(?: ?(\d+)| ?([a-z]))|(?:rad|r) ?(\d+))\b")
_ENDING = re.compile(r"(.+?)(?: ?(\d+)| ([a-z]))")


def words(text: str) -> str:
    """Text in lower case, with one space for each run of spaces, underscores, hyphens and brackets."""
    return re.sub(r"[\s_\-.,:/()\[\]]+", " ", unicodedata.normalize("NFKC", text).casefold()).strip()


def column_named(name: str, columns: Sequence[str], option: str) -> str:
    """The column that an option names, whatever its letter case."""
    if name in columns:
        return name
    matches = [column for column in columns if words(column) == words(name)]
    if len(matches) != 1:
        raise InputError(f"{option} names {name!r}, but the columns are {', '.join(map(repr, columns))}.")
    return matches[0]


def is_reader_column(header: str) -> bool:
    """Whether the column says who made each row's reading."""
    return bool(_READER_COLUMN.fullmatch(words(header)))


def is_person_column(header: str) -> bool:
    """Whether the column identifies a patient, who may be several cases."""
    return bool(_PERSON_COLUMN.fullmatch(words(header)))


def is_identifier(header: str) -> bool:
    """Whether the column helps to say which case a row is about."""
    named = is_person_column(header) or bool(_CASE_COLUMN.fullmatch(words(header)))
    return named and not is_reader_column(header)


def readers_and_measures(columns: Sequence[str], readers: Sequence[str]) -> dict[str, tuple[str | None, str]]:
    """For each column, whose reading it is (None if no one's) and what was read."""
    found: dict[str, tuple[str | None, str]] = {column: (None, column) for column in columns}
    endings: dict[str, list[tuple[str, str]]] = {}
    for column in columns:
        text = words(column)
        for reader in sorted(readers, key=len, reverse=True):
            if match := re.search(rf"\b{re.escape(words(reader))}\b", text):
                break
        else:
            if match := _NAMED_READER.search(text):
                reader = f"reader {''.join(match.groups('')).upper()}"
        if match:
            found[column] = reader, words(text[: match.start()] + text[match.end() :]) or "rating"
        elif not readers and (ending := _ENDING.fullmatch(text)):
            endings.setdefault(ending[1], []).append((column, (ending[2] or ending[3]).upper()))
    for measure, marked in endings.items():
        marks = {mark for _, mark in marked}
        if marks >= {"1", "2"} or marks >= {"A", "B"}:  # "ft3" and "ft4" are not two readers
            found |= {column: (f"reader {mark}", measure) for column, mark in marked}
    if unseen := [reader for reader in readers if reader not in {who for who, _ in found.values()}]:
        raise InputError(f"--readers names {unseen[0]!r}, but no header holds that word.")
    return found
