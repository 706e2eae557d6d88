"""The long table, one result to a row, that HL7, FHIR and laboratory exports all become."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

import msgspec
import polars as pl

# "reissued" is a final result inside a corrected report; "withdrawn" is cancelled, deleted or in error.
Status = Literal["final", "reissued", "corrected", "preliminary", "unknown", "pending", "withdrawn"]


class Result(msgspec.Struct, gc=False, omit_defaults=True):
    """A row of the long table. Times are ISO text, as the clock read where they were written.

    A row with a `fault` and no test stands for a message that could not be read. A withdrawn row with an
    `order` and no test withdraws that whole order.
    """

    source: int = 0  # which input
    message: int = 0  # which message, line or bundle of it, from 1
    group: int = 0  # which patient within the message, where that is all that tells them apart
    position: int = 0  # which OBX of an HL7 message, from 1
    place: str | None = None
    patient: str | None = None
    authority: str | None = None  # who issued the patient's identifier
    subject: str | None = None  # FHIR's reference to the patient, for the reply
    sample: str | None = None
    order: str | None = None
    result: str | None = None  # the result's own identifier
    time: str | None = None
    zone: str | None = None
    issued: str | None = None  # text that sorts in order of issue
    code: str | None = None  # every code of the test, one to a line
    name: str | None = None  # likewise
    value: str | None = None
    unit: str | None = None
    interval: str | None = None
    flag: str | None = None  # the sender's own, if it is abnormal
    status: Status | None = None
    comment: str | None = None
    specimen: str | None = None
    notes: str | None = None
    dob: str | None = None
    sex: str | None = None
    age: str | None = None
    pregnant: str | None = None
    gestation_weeks: str | None = None
    medicines: str | None = None  # in force when the sample was taken, one to a line
    undated_medicines: str | None = None  # perhaps in force
    conditions: str | None = None
    fault: str | None = None
    problem: str | None = None


SCHEMA = pl.Schema(
    {
        name: pl.UInt32 if name in ("source", "message", "group", "position") else pl.String
        for name in Result.__struct_fields__
    }
)


@dataclass
class Selection:
    """Which tests a reader should keep, and a count of what it passed over."""

    wanted: Callable[[str | None, str | None], bool]  # given the codes and the names
    other_tests: int = 0
    other_messages: Counter[str] = field(default_factory=Counter)


def frames(results: Iterable[Result], size: int = 50_000) -> Iterator[pl.DataFrame]:
    """Batches of the long table. A number that is 0 comes as null."""
    remaining, encode = iter(results), msgspec.json.Encoder().encode_lines
    while rows := list(islice(remaining, size)):
        yield pl.read_ndjson(encode(rows), schema=SCHEMA)


_ABNORMAL = {code: code[0] for code in ("H", "HH", "HU", "L", "LL", "LU", "A", "AA")} | {">": "H", "<": "L"}


def abnormal_flag(codes: Iterable[str]) -> str | None:
    """H, L or A from the codes of HL7 table 0078, which FHIR shares."""
    return next(filter(None, (_ABNORMAL.get(code.strip().upper()) for code in codes)), None)


def lines(*texts: str | None) -> str | None:
    """The distinct texts, one to a line."""
    return "\n".join(dict.fromkeys(filter(None, texts))) or None


class Moment(NamedTuple):
    text: str  # 2024-03-01T08:30:00, or 2024-03-01
    zone: str | None

    def sortable(self) -> str:
        """In UTC where the zone is known, since a correction may come from a system in another zone."""
        if not self.zone or "T" not in self.text or not "0002" < self.text < "9999":
            return self.text
        return datetime.fromisoformat(self.text + self.zone).astimezone(UTC).isoformat()[:19]


_MOMENT = re.compile(
    r"(\d{4})-?(\d\d)-?(\d\d)(?:[T ]?(\d\d)(?::?(\d\d)(?::?(\d\d)(?:\.\d+)?)?)?)?"
    r"(Z|[+-](?:0\d|1[0-4]):?[0-5]\d)?",
    re.ASCII,
)


@lru_cache(maxsize=4096)
def moment(text: str | None) -> Moment | None:
    """An HL7 or FHIR time that names a day that exists."""
    match = _MOMENT.fullmatch(text.strip()) if text else None
    if not match:
        return None
    year, month, day, hour, minute, second, zone = match.groups()
    iso = f"{year}-{month}-{day}" + (f"T{hour}:{minute or '00'}:{second or '00'}" if hour else "")
    try:
        datetime.fromisoformat(iso)
    except ValueError:
        return None
    return Moment(iso, f"{zone[:3]}:{zone[-2:]}" if zone and zone != "Z" else zone)


def set_birth(row: Result, text: str | None) -> None:
    """Give the row its date of birth or, from a year alone, the least age that the patient can be."""
    if not text:
        return
    if born := moment(text):
        row.dob = born.text
    elif (
        re.fullmatch(r"[12]\d{3}(-?\d\d)?", text)
        and row.time
        and (age := int(row.time[:4]) - int(text[:4]) - 1) > 0
    ):
        row.age = row.age or str(age)
    elif not row.age:
        row.problem = lines(
            row.problem, f"The date of birth {text[:40]!r} cannot be used, so the age is not known."
        )


# Observations that describe the patient or the request, by LOINC code.
CONTEXT_CODES = {
    "82810-3": "pregnant", "11449-6": "pregnant",
    "18185-9": "gestation_weeks", "11884-4": "gestation_weeks", "11885-1": "gestation_weeks",
    "49051-6": "gestation_weeks",
    "30525-0": "age", "21612-7": "age", "35659-2": "age",
    "55752-0": "notes", "42349-1": "notes",
}  # fmt: skip
_PREGNANT = dict.fromkeys(
    ("77386006", "la15173-0", "pregnant", "patient currently pregnant", "y", "yes"), "yes"
)
_PREGNANT |= dict.fromkeys(("60001007", "la26683-5", "not pregnant", "n", "no"), "no")
_AGE_UNITS = {
    "a": "years",
    "yr": "years",
    "y": "years",
    "mo": "months",
    "wk": "weeks",
    "d": "days",
    "h": "hours",
}


def context_value(column: str, answers: list[str], unit: str | None) -> str | None:
    """The cell for an observation of CONTEXT_CODES, from its value, or the codes and text of a coded one."""
    if not answers:
        return None
    unit = (unit or "").lower()
    if column == "pregnant":
        return next((_PREGNANT[answer.lower()] for answer in answers if answer.lower() in _PREGNANT), None)
    if column == "age":
        return f"{answers[0]} {_AGE_UNITS.get(unit, unit)}".strip()
    if column == "gestation_weeks":
        if not re.fullmatch(r"\d{1,3}(\.\d+)?", answers[0]) or unit[:1] not in ("", "w", "d"):
            return None
        return f"{float(answers[0]) / 7:.1f}" if unit[:1] == "d" else answers[0]
    return answers[-1]
