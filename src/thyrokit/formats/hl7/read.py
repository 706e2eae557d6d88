"""HL7 v2 result messages (ORU^R01, versions 2.3 to 2.8) to rows of the long table."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import BinaryIO, NamedTuple

from msgspec.structs import replace

from thyrokit.errors import InputError
from thyrokit.formats.hl7.syntax import LARGEST_MESSAGE, Syntax, decode, segments, split
from thyrokit.formats.long import (
    CONTEXT_CODES,
    Moment,
    Result,
    Selection,
    Status,
    abnormal_flag,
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
_PART_DONE = ("P", "A", "R", "I")  # OBR-25: more is to come
_CANCELLED = ("CA", "OC", "CR")  # ORC-1
_SEX = {"F": "F", "M": "M", "FEMALE": "F", "MALE": "M"}
_NUMBER = re.compile(r"[\s<>=^+.,-]*\d")
_DOUBT = r"disregard|error|wrong|cancel|invalid|unreliable|ha?emoly"  # such text is no mere comment
_BLANK = [""] * 32  # senders leave out empty fields at the end of a segment
_READ = frozenset(("PID", "PV1", "ORC", "OBR", "OBX", "NTE", "SPM"))


def read_hl7(stream: BinaryIO, name: str, source: int, selection: Selection) -> Iterator[Result]:
    """The wanted results of every message, and a row with a fault for each message that is broken."""
    describe = lru_cache(maxsize=4096)(partial(_describe, selection))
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
            rows = _Message(decode(piece), selection, describe).results()
        except InputError as error:
            rows = [Result(fault=str(error))]
        for row in rows:
            row.source, row.message, row.place = source, number, place
            yield row


class _Kind(NamedTuple):
    """What the OBX segments of one test mostly share, so that it is worked out once."""

    code: str | None = None
    name: str | None = None
    wanted: bool = False
    column: str | None = None  # that it fills, if it describes the patient
    unit: str | None = None
    interval: str | None = None
    flag: str | None = None
    status: Status = "unknown"


def _describe(
    selection: Selection, syntax: Syntax, test: str, unit: str, interval: str, flags: str, status: str
) -> _Kind:
    parts = [syntax.unescaped(part) for part in test[:2000].split(syntax.component)[:9]] + [None] * 9
    code, name = lines(parts[0], parts[3]), lines(parts[1], parts[4], parts[8])
    return _Kind(
        code,
        name,
        selection.wanted(code, name),
        CONTEXT_CODES.get(parts[0] or "") or CONTEXT_CODES.get(parts[3] or ""),
        syntax.piece(unit) or syntax.piece(unit, 1),
        syntax.unescaped(interval),
        abnormal_flag(syntax.piece(flag) or "" for flag in flags.split(syntax.repeat)),
        _STATUS.get((syntax.piece(status) or "").upper(), "unknown"),
    )


@dataclass(slots=True)
class _Patient:
    number: int
    pid: list[str]
    notes: list[str] = field(default_factory=list)
    context: dict[str, str] = field(default_factory=dict)


@dataclass(slots=True)
class _Observation:
    obx: list[str]
    position: int
    kind: _Kind
    comments: list[str]


@dataclass(slots=True)
class _Order:
    patient: _Patient
    obr: list[str]
    orc: list[str]
    notes: list[str] = field(default_factory=list)
    specimens: list[list[str]] = field(default_factory=list)
    observations: list[_Observation] = field(default_factory=list)
    empty: bool = True
    all_final: bool = True

    def is_cancelled(self) -> bool:
        return self.obr[25] == "X" or self.orc[1] in _CANCELLED or self.orc[5] == "CA"


class _Message:
    def __init__(self, text: str, selection: Selection, describe: Callable[..., _Kind]) -> None:
        self.text, self.selection, self.describe = text, selection, describe
        self.syntax = Syntax.of(text)
        self.fault: str | None = None
        self.spread = 0  # characters of what orders say, times their results
        self.count = 0  # of OBX segments

    def results(self) -> list[Result]:
        tidy = bool(self.syntax.tidy.fullmatch(self.text))
        if tidy:
            found = self.text.split(self.syntax.line_end)[:-1]
        else:
            found = [line for line, _ in segments(self.text, self.syntax)]
        msh = ["MSH", *found[0].split(self.syntax.field), *_BLANK]  # the first delimiter is itself MSH-1
        orders = self._orders(found, tidy)
        rows = [row for order in orders for row in self._rows(order, msh)]
        kind = self.syntax.piece(msh[9]) or ""
        if kind != "ORU":
            if not rows and re.fullmatch("[A-Z][A-Z0-9]{2}", kind):
                self.selection.other_messages[kind] += 1
                return []
            self.fault = f"Its type (MSH-9) is {kind[:20]!r}, where results come as ORU^R01."
        elif not self.count and all(o.obr[25] in ("", "F", "C") and not o.is_cancelled() for o in orders):
            self.fault = self.fault or "It has no OBX segment, so it may have been cut short."
        elif (
            not tidy
            and found[-1].startswith("OBX")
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

    def _orders(self, found: list[str], tidy: bool) -> list[_Order]:
        patient = _Patient(0, _BLANK)
        orders: list[_Order] = []
        orc, notes = _BLANK, list[str]()
        for number, line in enumerate(found, 1):
            if not tidy and not self.syntax.begins.match(line):
                self.fault = (
                    self.fault or f"Its segment {number} begins {line[:12]!r}, which is no HL7 segment."
                )
                if line.count(self.syntax.field) > 2:  # it may have been the next patient's PID
                    patient, notes = _Patient(number, _BLANK), []
                continue
            kind = line[:3]
            if kind not in _READ:
                continue
            fields = line.split(self.syntax.field)
            fields += _BLANK[len(fields) : 15 if kind == "OBX" else None]
            if kind == "OBX" and orders and orders[-1].patient is patient:
                notes = self._observe(orders[-1], fields)
            elif kind == "NTE":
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
                    notes = self._observe(orders[-1], fields)
        return orders

    def _observe(self, order: _Order, obx: list[str]) -> list[str]:
        """Take in an OBX, and return the list for the comments that follow it."""
        kind = self.describe(self.syntax, obx[3], obx[6], obx[7], obx[8], obx[11])
        comments: list[str] = []
        order.empty, self.count = False, self.count + 1
        if kind.status in ("pending", "preliminary"):
            order.all_final = False
        if kind.wanted and obx[2] not in ("ED", "RP"):  # an attached document is no result
            last = order.observations[-1] if obx[2] in ("TX", "FT", "ST") and order.observations else None
            # Text under the code of the number before it is that result's comment.
            if (
                last
                and last.kind.code == kind.code
                and (kind.code or last.kind.name == kind.name)
                and last.kind.status == kind.status
                and obx[14] in ("", last.obx[14])
                and _NUMBER.match(last.obx[5])
                and not _NUMBER.match(obx[5])
                and not re.search(_DOUBT, obx[5], re.I)
            ):
                last.comments.append(self.syntax.unescaped(obx[5]) or "")
                return last.comments
            order.observations.append(_Observation(obx, self.count, kind, comments))
        elif kind.column:
            parts = obx[5].split(self.syntax.component) if obx[2] in _CODED else [self._value(obx) or ""]
            answers = [text for text in map(self.syntax.unescaped, parts[:2]) if text]
            value = context_value(kind.column, answers, kind.unit)
            if value and kind.status != "withdrawn":
                if kind.column == "notes":
                    order.patient.notes.append(value)
                else:
                    order.patient.context[kind.column] = value
        elif kind.code or kind.name:
            self.selection.other_tests += 1
        else:
            self.fault = self.fault or "It has an OBX segment that names no test (OBX-3)."
        return comments

    def _rows(self, order: _Order, msh: list[str]) -> list[Result]:
        obr, piece, cancelled = order.obr, self.syntax.piece, order.is_cancelled()
        observations = order.observations
        if order.empty:  # all of it is cancelled, or the test that it names is still to come
            asked = _Kind() if cancelled else self.describe(self.syntax, obr[4], "", "", "", "I")
            observations = [_Observation(_BLANK, 0, asked, [])] if cancelled or asked.wanted else []
        if not observations:
            return []
        spm = order.specimens[0] if len(order.specimens) == 1 else _BLANK
        shared = self._shared(order, spm, msh)
        if order.empty and cancelled and not shared.order:
            return []
        if len(self.text) > 2048:  # a short message cannot reach the limit
            size = sum(map(len, (*obr, *spm, *order.patient.pid, shared.notes or "")))
            self.spread += len(observations) * size
        if self.spread > LARGEST_MESSAGE:
            raise InputError(f"Its notes, repeated for each result, are over {LARGEST_MESSAGE >> 20} MiB.")
        written = (spm[17] and self.syntax.subpiece(spm[17]), piece(obr[7]))
        drawn, ordered, born = moment(written[0]), moment(written[1]), piece(order.patient.pid[7])
        own_times = any(each.obx[14] for each in observations)
        series = own_times and _is_series(observations)
        if not own_times:
            _date(shared, drawn or ordered, written[0] or written[1], born)
        final: Status = "final"
        if obr[25] == "C":
            final = "reissued"
        elif obr[25] in _PART_DONE and order.all_final:  # no OBX shows what is missing
            final = "preliminary"
        rows = []
        for each in observations:
            obx, kind = each.obx, each.kind
            row = replace(
                shared, position=each.position, code=kind.code, name=kind.name, value=self._value(obx),
                unit=kind.unit, interval=kind.interval, flag=kind.flag,
                status="withdrawn" if cancelled else final if kind.status == "final" else kind.status,
            )  # fmt: skip
            if each.comments:
                row.comment = "\n".join(each.comments).strip() or None
            if own_times:
                taken = _collected(drawn, ordered, moment(piece(obx[14])), series)
                _date(row, taken, written[0] or written[1] or obx[14], born)
            rows.append(row)
        return rows

    def _shared(self, order: _Order, spm: list[str], msh: list[str]) -> Result:
        """What all of an order's results have in common."""
        obr, orc, syntax = order.obr, order.orc, self.syntax
        piece, subpiece = syntax.piece, syntax.subpiece
        row = Result(order=piece(obr[3]) or piece(orc[3]) or piece(obr[2]) or piece(orc[2]))
        # Some senders keep the report's time when they correct it, so the message's time breaks a tie.
        sent, reported = moment(piece(msh[7])), obr[22] and moment(piece(obr[22]))
        if issued := reported or sent:
            row.issued = f"{issued.sortable()} {sent.sortable() if sent else ''}"
        if spm is not _BLANK or obr[15]:
            row.sample = subpiece(spm[2], 1) or subpiece(spm[2])
            row.specimen = lines(piece(spm[4]), piece(spm[4], 1), subpiece(obr[15]))
        if obr[13] or obr[31] or order.patient.notes or order.notes:
            reasons = [piece(why, 1) or piece(why) for why in obr[31].split(syntax.repeat) if why]
            coded = piece(obr[13], 1) if obr[13].count(syntax.component) > 1 else None
            row.notes = lines(
                coded or syntax.unescaped(obr[13]), *reasons, *order.patient.notes, *order.notes
            )
        self._describe_patient(row, order.patient, msh)
        return row

    def _describe_patient(self, row: Result, patient: _Patient, msh: list[str]) -> None:
        pid, piece = patient.pid, self.syntax.piece
        chosen = pid[3]
        if self.syntax.repeat in chosen or pid[2] or pid[4]:
            given = [text for text in (*chosen.split(self.syntax.repeat), pid[2], pid[4]) if piece(text)]
            chosen = next((text for text in given if piece(text, 4) == "MR"), given[0] if given else "")
        row.patient = piece(chosen)
        if row.patient:
            # An identifier with no assigning authority is the sending facility's own.
            row.authority = self.syntax.subpiece(chosen, 3) or piece(msh[4]) or piece(msh[4], 1)
        row.group = patient.number
        row.sex = _SEX.get(pid[8]) or _SEX.get((piece(pid[8]) or "").upper())
        for column, value in patient.context.items():
            setattr(row, column, value)

    def _value(self, obx: list[str]) -> str | None:
        if self.syntax.component not in obx[5] or self.syntax.repeat in obx[5]:
            return self.syntax.unescaped(obx[5])
        parts = obx[5].split(self.syntax.component)
        if obx[2] in _CODED:
            return self.syntax.unescaped(parts[1]) or self.syntax.unescaped(parts[0])
        if parts[0] in _COMPARATORS:  # a structured numeric: comparator, number, separator, number
            if len(parts) > 3 and parts[3] and not parts[2]:
                return self.syntax.unescaped(obx[5])
            return self.syntax.unescaped("".join(parts).removeprefix("="))
        return self.syntax.unescaped(obx[5].rstrip(self.syntax.component))


def _is_series(observations: list[_Observation]) -> bool:
    """Whether one order holds a test at several times, as a stimulation test or a cumulative report does."""
    dated = {(o.kind.code, o.kind.name, o.obx[14]) for o in observations if o.obx[11] in ("F", "")}
    return len({test[:2] for test in dated}) < len(dated)


def _date(row: Result, taken: Moment | None, written: str | None, born: str | None) -> None:
    if taken:
        row.time, row.zone = taken
    elif written:
        row.problem = f"The collection time {written[:40]!r} is not a date."
    set_birth(row, born)


def _collected(
    specimen: Moment | None, order: Moment | None, result: Moment | None, series: bool
) -> Moment | None:
    """When the sample was taken. OBX-14 often holds the time of analysis, so it yields unless earlier."""
    if result and (series or (order and not specimen and result.text[:10] < order.text[:10])):
        return result
    return specimen or order or result
