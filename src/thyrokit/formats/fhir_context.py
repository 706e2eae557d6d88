"""What a patient's other FHIR resources say about the day of a sample: medicines, conditions, pregnancy."""

from dataclasses import dataclass, field
from datetime import date, timedelta

from thyrokit.formats.fhir_types import Concept, Condition, MedicationUse
from thyrokit.formats.long import Result, lines, moment

_NEVER_TAKEN = ("entered-in-error", "cancelled", "draft", "not-taken", "intended")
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
        for when in (None, day) if day == self.last_day else (day,):
            for column, value in self.observed.get(when, {}).items():
                setattr(row, column, lines(row.notes, value) if column == "notes" else value)

    def _medicines(self, day: str) -> tuple[str | None, str | None]:
        """Those in force on the day, and those that may have been."""
        taken, perhaps = [], []
        for name, use in self.medicines:
            if (
                use.status in _NEVER_TAKEN
                or use.do_not_perform
                or use.taken == "n"
                or use.intent in ("proposal", "option")
            ):
                continue
            period = (
                use.dosage_instruction[0].timing.repeat.bounds_period
                if use.dosage_instruction
                else use.effective_period
            )
            start = (period.start or use.effective_date_time or use.authored_on or "")[:10]
            end = (period.end or "")[:10]
            if day and (start > day or (end and end < day[: len(end)])):
                continue
            if (
                not day or not start
            ):  # all that is known is that it is current, so it speaks for the latest sample
                sure = use.status == "active" and day == self.last_day and not (end and not day)
            else:  # a prescription written on the day of a sample usually follows it
                sure = (use.status == "active" or bool(end)) and not (start == day and use.authored_on)
            if not sure:
                perhaps.append(name)
            elif (
                (days := _days_between(period.start, day)) is not None
                and days <= _RECENT_START_DAYS
                and not use.authored_on
            ):
                taken.append(f"{name} started {days} days ago")
            else:
                taken.append(name)
        return lines(*taken), lines(*perhaps)

    def _condition(self, condition: Condition, day: str) -> str | None:
        if _NOT_SO & _codes(condition.verification_status):
            return None
        start = (condition.onset_date_time or condition.onset_period.start or condition.recorded_date or "")[
            :10
        ]
        end = (condition.abatement_date_time or "")[:10]
        if (start and day and start > day) or (not start and day != self.last_day):
            return None
        name = "pregnant" if _PREGNANCY_CODES & set(condition.code.codes()) else condition.code.label()
        over = end < day or not day if end else bool(_OVER & _codes(condition.clinical_status))
        # Charts keep a pregnancy open long after it ends; only what lasts is true of an old entry.
        if name and (
            over or (_days_between(start, day) or (0 if not start or start == day else 999)) > _PREGNANCY_DAYS
        ):
            return f"history of {name}"
        return name


def _codes(status: Concept | str) -> set[str]:
    return {status} if isinstance(status, str) else set(status.codes())


def _days_between(start: str | None, day: str) -> int | None:
    first = moment(start)
    if not first or not day:
        return None
    return (date.fromisoformat(day) - date.fromisoformat(first.text[:10])) // timedelta(days=1)
