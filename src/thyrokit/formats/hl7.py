"""HL7 v2 result messages (ORU^R01, versions 2.3 to 2.8) to rows of the long table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from thyrokit.errors import InputError
from thyrokit.formats.hl7_syntax import LARGEST_MESSAGE, Syntax, decode, segments, split
from thyrokit.formats.long import (
    CONTEXT_CODES,
    Moment,
    Result,
    Selection,
    Status,
    context_value,
    lines,
    moment,
    set_birth,
)

# HL7 table 0085.
_STATUS: dict[str, Status] = {
    "F": "final", "U": "final", "V": "final", "B": "final", "C": "corrected", "A": "corrected",
    "P": "preliminary", "R": "preliminary", "S": "preliminary", "I": "pending", "O": "pending",
    "X": "withdrawn", "W": "withdrawn", "D": "withdrawn", "N": "withdrawn",
}  # fmt: skip
_COMPARATORS = ("", "=", "<", ">", "<=", ">=", "<>")
_CODED = ("CE", "CWE", "CNE")
_BLANK = [""] * 32  # senders leave out empty fields at the end of a segment
_READ = frozenset(("PID", "PV1", "ORC", "OBR", "OBX", "NTE", "SPM"))


def read_hl7(stream: BinaryIO, name: str, source: int, selection: Selection) -> Iterator[Result]:
    """The wanted results of every message, and a row with a fault for each message that is broken."""
    for number, piece in split(stream):
        if not number:
            if re.search(rb"(?:\A|[\r\n])OBX\|", piece):
                yield Result(
                    source, 0, place=name, fault="It has results that follow no readable MSH segment."
                )
            continue
        place = f"{name}, message {number}"
        try:
            if len(piece) > LARGEST_MESSAGE:
                raise InputError(f"It is over the limit of {LARGEST_MESSAGE >> 20} MiB for one message.")
            rows = _Message(decode(piece), selection).results()
        except InputError as error:
            rows = [Result(fault=str(error))]
        for row in rows:
            row.source, row.message, row.place = source, number, place
            yield row


@dataclass
class _Patient:
    number: int
    pid: list[str]
    notes: list[str] = field(default_factory=list)
    context: dict[str, str] = field(default_factory=dict)


class _Observation(NamedTuple):
    obx: list[str]
    position: int
    code: str | None
    name: str | None
    comments: list[str]


@dataclass
class _Order:
    patient: _Patient
    obr: list[str]
    orc: list[str]
    notes: list[str] = field(default_factory=list)
    specimens: list[list[str]] = field(default_factory=list)
    observations: list[_Observation] = field(default_factory=list)
    empty: bool = True


class _Message:
    def __init__(self, text: str, selection: Selection) -> None:
        self.text, self.selection = text, selection
        self.syntax = Syntax.of(text)
        self.fault: str | None = None
        self.spread = 0  # characters of what orders say, times their results
        self.count = 0  # of OBX segments

    def results(self) -> list[Result]:
        found = [line for line, _ in segments(self.text, self.syntax)]
        msh = ["MSH", *found[0].split(self.syntax.field), *_BLANK]  # the first delimiter is itself MSH-1
        orders = self._orders(found)
        rows = [row for order in orders for row in self._rows(order, msh)]
        kind = self._part(msh[9], 0) or ""
        if kind != "ORU":
            if not rows and re.fullmatch("[A-Z][A-Z0-9]{2}", kind):
                self.selection.other_messages[kind] += 1
                return []
            self.fault = f"Its type (MSH-9) is {kind[:20]!r}, where results come as ORU^R01."
        elif all(order.empty and order.obr[25] in ("", "F", "C") for order in orders):
            self.fault = self.fault or "It has no OBX segment, so it may have been cut short."
        elif (
            found[-1].startswith("OBX")
            and self.text.endswith(found[-1])
            and found[-1].count(self.syntax.field) < 6
        ):
            self.fault = "It ends in the middle of an OBX segment."
        if self.fault:
            if not any(row.code or row.name for row in rows):
                rows = [Result()]
                if orders:
                    self._describe_patient(rows[0], orders[0].patient, msh)
            for row in rows:
                row.fault = self.fault
        return rows

    def _orders(self, found: list[str]) -> list[_Order]:
        patient = _Patient(0, _BLANK)
        orders: list[_Order] = []
        orc, notes = _BLANK, list[str]()
        for number, line in enumerate(found, 1):
            if not self.syntax.begins.match(line):
                self.fault = (
                    self.fault or f"Its segment {number} begins {line[:12]!r}, which is no HL7 segment."
                )
                if line.count(self.syntax.field) > 2:  # it may have been the next patient's PID
                    patient, notes = _Patient(number, _BLANK), []
                continue
            kind = line[:3]
            if kind not in _READ:
                continue
            fields = line.split(self.syntax.field) + _BLANK
            if kind == "NTE":
                notes.append(self.syntax.unescaped(fields[3].replace(self.syntax.repeat, "\n")) or "")
            elif kind == "PID":
                patient = _Patient(number, fields)
                orc, notes = _BLANK, patient.notes
            elif kind == "PV1":
                if "B6" in fields[15].split(self.syntax.repeat):
                    patient.context["pregnant"] = "yes"
            elif kind == "ORC":
                orc, notes = fields, patient.notes
            else:
                if kind == "OBR" or not orders or orders[-1].patient is not patient:
                    orders.append(_Order(patient, fields if kind == "OBR" else _BLANK, orc))
                    orc, notes = _BLANK, orders[-1].notes
                if kind == "SPM":
                    orders[-1].specimens.append(fields)
                elif kind == "OBX":
                    notes = []
                    self._observe(orders[-1], fields, notes)
        return orders

    def _observe(self, order: _Order, obx: list[str], comments: list[str]) -> None:
        order.empty, self.count = False, self.count + 1
        code, name, column = _test(obx[3][:2000], self.syntax)
        if self.selection.wanted(code, name):
            order.observations.append(_Observation(obx, self.count, code, name, comments))
        elif column:
            parts = obx[5].split(self.syntax.component) if obx[2] in _CODED else [self._value(obx) or ""]
            answers = [text for text in map(self.syntax.unescaped, parts[:2]) if text]
            value = context_value(column, answers, self._part(obx[6], 0))
            if value and _STATUS.get(obx[11]) != "withdrawn":
                if column == "notes":
                    order.patient.notes.append(value)
                else:
                    order.patient.context[column] = value
        elif code or name:
            self.selection.other_tests += 1
        else:
            self.fault = self.fault or "It has an OBX segment that names no test (OBX-3)."

    def _rows(self, order: _Order, msh: list[str]) -> Iterator[Result]:
        obr, part, observations = order.obr, self._part, order.observations
        if not observations and not (order.empty and obr[25] == "X"):
            return
        spm = order.specimens[0] if len(order.specimens) == 1 else _BLANK
        shared = self._shared(order, spm, msh)
        if not observations and shared.order:
            observations = [_Observation(_BLANK, 0, None, None, [])]
        self.spread += len(observations) * sum(map(len, (*obr, *spm, *order.patient.pid, shared.notes or "")))
        if self.spread > LARGEST_MESSAGE:
            raise InputError(f"Its notes, repeated for each result, are over {LARGEST_MESSAGE >> 20} MiB.")
        # One order may hold a series, such as a stimulation test or a cumulative report.
        dated = {(each.code, each.name, each.obx[14]) for each in observations if each.obx[11] in ("F", "")}
        series = len({test[:2] for test in dated}) < len(dated)
        written = (self._subpart(spm[17], 0), part(obr[7], 0))
        drawn, ordered, born = moment(written[0]), moment(written[1]), part(order.patient.pid[7], 0)
        for obx, position, code, name, comments in observations:
            row = replace(shared, position=position, code=code, name=name, value=self._value(obx))
            row.unit, row.interval = part(obx[6], 0) or part(obx[6], 1), self.syntax.unescaped(obx[7])
            row.comment = "\n".join(comments).strip() or None
            row.status = "withdrawn" if obr[25] == "X" else _STATUS.get(obx[11].strip().upper(), "unknown")
            if row.status == "final" and obr[25] == "C":
                row.status = "reissued"
            if taken := _collected(drawn, ordered, moment(part(obx[14], 0)), series):
                row.time, row.zone = taken
            elif time := written[0] or written[1] or obx[14]:
                row.problem = f"The collection time {time[:40]!r} is not a date."
            set_birth(row, born)
            yield row

    def _shared(self, order: _Order, spm: list[str], msh: list[str]) -> Result:
        """What all of an order's results have in common."""
        obr, orc, part = order.obr, order.orc, self._part
        issued = moment(part(obr[22], 0)) or moment(part(msh[7], 0))
        reasons = [part(reason, 1) or part(reason, 0) for reason in obr[31].split(self.syntax.repeat)]
        coded = part(obr[13], 1) if obr[13].count(self.syntax.component) > 1 else None
        row = Result(
            order=part(obr[3], 0) or part(orc[3], 0) or part(obr[2], 0) or part(orc[2], 0),
            sample=self._subpart(spm[2], 1) or self._subpart(spm[2], 0),
            specimen=lines(part(spm[4], 0), part(spm[4], 1), self._subpart(obr[15], 0)),
            issued=issued.text if issued else None,
            notes=lines(
                coded or self.syntax.unescaped(obr[13]), *reasons, *order.patient.notes, *order.notes
            ),
        )
        self._describe_patient(row, order.patient, msh)
        return row

    def _describe_patient(self, row: Result, patient: _Patient, msh: list[str]) -> None:
        pid, part = patient.pid, self._part
        identifiers = [text for text in (*pid[3].split(self.syntax.repeat), pid[2], pid[4]) if part(text, 0)]
        if identifiers:
            chosen = next((text for text in identifiers if part(text, 4) == "MR"), identifiers[0])
            row.patient = part(chosen, 0)
            # An identifier with no assigning authority is the sending facility's own.
            row.authority = self._subpart(chosen, 3) or part(msh[4], 0) or part(msh[4], 1)
        row.group = patient.number
        sex = (part(pid[8], 0) or "").upper()
        row.sex = {"F": "F", "M": "M", "FEMALE": "F", "MALE": "M"}.get(sex)
        for column, value in patient.context.items():
            setattr(row, column, value)

    def _value(self, obx: list[str]) -> str | None:
        parts = obx[5].split(self.syntax.component)
        if len(parts) == 1 or self.syntax.repeat in obx[5]:
            return self.syntax.unescaped(obx[5])
        if obx[2] in _CODED:
            return self.syntax.unescaped(parts[1]) or self.syntax.unescaped(parts[0])
        if parts[0] in _COMPARATORS:  # a structured numeric: comparator, number, separator, number
            if len(parts) > 3 and parts[3] and not parts[2]:
                return self.syntax.unescaped(obx[5])
            return self.syntax.unescaped("".join(parts).removeprefix("="))
        return self.syntax.unescaped(obx[5].rstrip(self.syntax.component))

    def _part(self, text: str, index: int) -> str | None:
        """A component of a field, counted from 0."""
        if not text:
            return None
        parts = text.split(self.syntax.component, index + 1)
        return self.syntax.unescaped(parts[index]) if index < len(parts) else None

    def _subpart(self, text: str, index: int) -> str | None:
        """The first subcomponent of a component that is not empty."""
        parts = text.split(self.syntax.component, index + 1)
        if not text or index >= len(parts):
            return None
        return next(filter(None, map(self.syntax.unescaped, parts[index].split(self.syntax.part))), None)


@lru_cache(maxsize=4096)
def _test(identifier: str, syntax: Syntax) -> tuple[str | None, str | None, str | None]:
    """OBX-3's codes and names, and the column that it fills if it describes the patient."""
    parts = [syntax.unescaped(part) for part in identifier.split(syntax.component)[:9]] + [None] * 9
    column = CONTEXT_CODES.get(parts[0] or "") or CONTEXT_CODES.get(parts[3] or "")
    return lines(parts[0], parts[3]), lines(parts[1], parts[4], parts[8]), column


def _collected(
    specimen: Moment | None, order: Moment | None, result: Moment | None, series: bool
) -> Moment | None:
    """When the sample was taken. OBX-14 often holds the time of analysis, so it yields unless earlier."""
    if result and (series or (order and not specimen and result.text[:10] < order.text[:10])):
        return result
    return specimen or order or result
