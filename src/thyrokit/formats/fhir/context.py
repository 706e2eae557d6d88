"""What a patient's other FHIR resources say about the day of a sample: medicines, conditions, pregnancy."""

import re
from dataclasses import dataclass, field
from datetime import date

from thyrokit.formats.fhir.types import Concept, Condition, MedicationUse
from thyrokit.formats.long import Result, lines, moment

_NEVER_TAKEN = ("entered-in-error", "cancelled", "draft", "not-taken", "intended")
_ONLY_SUGGESTED = ("proposal", "option")
_NOT_SO = {"entered-in-error", "refuted", "unconfirmed", "provisional", "differential"}
_OVER = {"inactive", "resolved", "remission"}
_PREGNANCY_CODES = {"77386006", "72892002", "Z33.1"}  # SNOMED CT's pregnant and normal pregnancy; ICD-10-CM
_PREGNANCY_DAYS = 294
_RECENT_START_DAYS = 84


@dataclass
class Chart:
    """One patient's dated facts."""

    medicines: list[tuple[str, MedicationUse]] = field(default_factory=list)
    conditions: list[Condition] = field(default_factory=list)
    observed: dict[str | None, dict[str, str]] = field(default_factory=dict)  # day -> column -> value
    unread: set[str | None] = field(default_factory=set)  # the days of resources that could not be read
    last_day: str = ""  # of the patient's samples
    _days: dict[str, tuple[str | None, str | None, str | None]] = field(default_factory=dict)

    def describe(self, row: Result) -> None:
        day = (row.time or "")[:10]
        if day not in self._days:
            self._days[day] = (
                *self._medicines(day),
                lines(*(self._condition(c, day) for c in self.conditions)),
            )
        row.medicines, row.undated_medicines, row.conditions = self._days[day]
        if self.unread & {None, day}:
            row.problem = lines(row.problem, "Another resource about this patient could not be read.")
        for when in (None, day) if day == self.last_day else (day,):
            for column, value in self.observed.get(when, {}).items():
                setattr(row, column, lines(row.notes, value) if column == "notes" else value)

    def _medicines(self, day: str) -> tuple[str | None, str | None]:
        """Those in force on the day, and those that may have been."""
        taken, perhaps = [], []
        for name, use in self.medicines:
            in_force = _in_force(use, day, is_latest=day == self.last_day)
            if in_force is None:
                perhaps.append(name)
            elif in_force:
                # Only a statement says when the patient began; a prescription may be a repeat.
                days = _days_between(use.effective_period.start, day)
                is_new = days is not None and days <= _RECENT_START_DAYS
                taken.append(f"{name} started {days} days ago" if is_new else name)
        return lines(*taken), lines(*perhaps)

    def _condition(self, condition: Condition, day: str) -> str | None:
        start = _day(condition.onset_date_time or condition.onset_period.start or condition.recorded_date)
        end = _day(condition.abatement_date_time)
        name = "pregnant" if _PREGNANCY_CODES & set(condition.code.codes()) else condition.code.label()
        if not name or _NOT_SO & _codes(condition.verification_status) or start is None or end is None:
            return None
        if start > day if start and day else day != self.last_day:
            return None
        over = end < day or not day if end else bool(_OVER & _codes(condition.clinical_status))
        # Charts keep a pregnancy open long after it ends; only what lasts is true of an old entry.
        days = _days_between(start, day) if start else 0
        return f"history of {name}" if over or days is None or days > _PREGNANCY_DAYS else name


def _in_force(use: MedicationUse, day: str, is_latest: bool) -> bool | None:
    """Whether the medicine was being taken on the day; null if the record does not say."""
    if use.status in _NEVER_TAKEN or use.do_not_perform or use.taken == "n" or use.intent in _ONLY_SUGGESTED:
        return False
    period = use.effective_period
    if use.dosage_instruction:
        period = use.dosage_instruction[0].timing.repeat.bounds_period
    start, end = _day(period.start or use.effective_date_time or use.authored_on), _day(period.end)
    if start is None or end is None:
        return None
    if day and (start > day or (end and end < day[: len(end)])):
        return False
    if not day or not start:  # all that is known is that it is current, which speaks for the latest sample
        return True if use.status == "active" and is_latest and (day or not end) else None
    if start == day and use.authored_on:  # a prescription on the day of a sample usually follows it
        return None
    return True if use.status == "active" or end else None


def _day(time: str | None) -> str | None:
    """The day, month or year as sortable text; empty if there is none, and null if it cannot be read."""
    match = re.fullmatch(r"(\d{4}(?:-\d\d){0,2})(?:T.*)?", time or "")
    return "" if not time else match and match[1]


def _codes(status: Concept | str) -> set[str]:
    return {status} if isinstance(status, str) else set(status.codes())


def _days_between(start: str | None, day: str) -> int | None:
    first = moment(start)
    if not first or not day:
        return None
    return (date.fromisoformat(day) - date.fromisoformat(first.text[:10])).days
