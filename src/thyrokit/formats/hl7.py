"""HL7 v2 result messages (ORU^R01, versions 2.3 to 2.8) to rows of the long table."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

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


@dataclass
class _Order:
    patient: _Patient
    obr: list[str]
    orc: list[str]
    notes: list[str] = field(default_factory=list)
    specimens: list[list[str]] = field(default_factory=list)
    observations: list[tuple[list[str], Result, list[str]]] = field(
        default_factory=list
    )  # OBX, row, its NTEs
    empty: bool = True


class _Message:
    def __init__(self, text: str, selection: Selection) -> None:
        self.text, self.selection = text, selection
        self.syntax = Syntax.of(text)
        self.fault: str | None = None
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
        test = [self.syntax.unescaped(part) for part in obx[3].split(self.syntax.component)[:9]] + [None] * 9
        code, name = lines(test[0], test[3]), lines(test[1], test[4], test[8])
        if self.selection.wanted(code, name):
            order.observations.append((obx, Result(position=self.count, code=code, name=name), comments))
        elif column := CONTEXT_CODES.get(test[0] or "") or CONTEXT_CODES.get(test[3] or ""):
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
        obr, part = order.obr, self._part
        number = part(obr[3], 0) or part(order.orc[3], 0) or part(obr[2], 0) or part(order.orc[2], 0)
        observations = order.observations
        if order.empty and obr[25] == "X" and number:
            observations = [(_BLANK, Result(), [])]
        if not observations:
            return
        spm = order.specimens[0] if len(order.specimens) == 1 else _BLANK
        issued = moment(part(obr[22], 0)) or moment(part(msh[7], 0))
        reasons = [part(reason, 1) or part(reason, 0) for reason in obr[31].split(self.syntax.repeat)]
        information = (
            part(obr[13], 1) if obr[13].count(self.syntax.component) > 1 else None
        ) or self.syntax.unescaped(obr[13])
        notes = lines(information, *reasons, *order.patient.notes, *order.notes)
        # One order may hold a series, such as a stimulation test or a cumulative report.
        dated = {(row.code, row.name, obx[14]) for obx, row, _ in observations if obx[11] in ("F", "")}
        series = max(Counter(test[:2] for test in dated).values(), default=0) > 1
        for obx, row, comments in observations:
            row.order, row.notes, row.comment = number, notes, "\n".join(comments).strip() or None
            row.sample = self._subpart(spm[2], 1) or self._subpart(spm[2], 0)
            row.specimen = lines(part(spm[4], 0), part(spm[4], 1), self._subpart(obr[15], 0))
            row.issued = issued.text if issued else None
            row.value, row.interval = self._value(obx), self.syntax.unescaped(obx[7])
            row.unit = part(obx[6], 0) or part(obx[6], 1)
            row.status = "withdrawn" if obr[25] == "X" else _STATUS.get(obx[11].strip().upper(), "unknown")
            if row.status == "final" and obr[25] == "C":
                row.status = "reissued"
            times = (self._subpart(spm[17], 0), part(obr[7], 0), part(obx[14], 0))
            if taken := _collected(*map(moment, times), series):
                row.time, row.zone = taken
            elif written := next(filter(None, times), None):
                row.problem = f"The collection time {written[:40]!r} is not a date."
            self._describe_patient(row, order.patient, msh)
            yield row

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
        set_birth(row, part(pid[7], 0))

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


def _collected(
    specimen: Moment | None, order: Moment | None, result: Moment | None, series: bool
) -> Moment | None:
    """When the sample was taken. OBX-14 often holds the time of analysis, so it yields unless earlier."""
    if result and (series or (order and not specimen and result.text[:10] < order.text[:10])):
        return result
    return specimen or order or result
