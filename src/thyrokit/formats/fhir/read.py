"""FHIR Observations to rows of the long table, with what their reports, specimens and patients add."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

from thyrokit.formats.fhir import types as fhir
from thyrokit.formats.fhir.context import Chart
from thyrokit.formats.fhir.store import Found, Scope, Store
from thyrokit.formats.long import (
    CONTEXT_CODES,
    Result,
    Selection,
    Status,
    abnormal_flag,
    context_value,
    lines,
    moment,
    set_birth,
)

_STATUS: dict[str | None, Status] = {
    "final": "final", "amended": "corrected", "corrected": "corrected", "preliminary": "preliminary",
    "registered": "pending", "cancelled": "withdrawn", "entered-in-error": "withdrawn",
}  # fmt: skip
_SEX: dict[str | None, str] = {"female": "F", "male": "M"}


class _Who(NamedTuple):
    patient: str | None = None
    authority: str | None = None
    subject: str | None = None
    sex: str | None = None
    born: str | None = None
    chart: object = None  # what this patient's resources share


class FhirReader:
    """Give it every FHIR input with `add`, then take the `results`."""

    def __init__(self, selection: Selection) -> None:
        self._selection = selection
        self._store = Store(self._is_needed)
        self._reports: dict[Found, Found] = {}  # an Observation's DiagnosticReport
        self._unexplained: set[Found] = set()  # unfinished reports whose results all look final
        self._charts: dict[object, Chart] = defaultdict(Chart)
        self._unnamed: dict[object, int] = {}
        self._people: dict[tuple[Scope, str | None], _Who] = {}

    def add(self, stream: BinaryIO, name: str, source: int) -> None:
        self._store.add(stream, name, source)

    def results(self) -> Iterator[Result]:
        reports = [found for found in self._store.found if isinstance(found.resource, fhir.DiagnosticReport)]
        for report in reports:
            self._link(report)
        rows: list[tuple[Result, Chart | None]] = []
        for found in self._store.found:
            if isinstance(found.resource, str):
                rows.append((_row(found, fault=found.resource), None))
                if found.about and found.about.subject:
                    taken = moment(found.about.effective()) if found.kind == "Observation" else None
                    chart = self._charts[self._who(found.about.subject, found).chart]
                    chart.unread.add(taken.text[:10] if taken else None)
            elif isinstance(found.resource, fhir.Observation):
                rows.extend(self._observed(found))
            elif isinstance(found.resource, fhir.MedicationUse | fhir.Condition):
                self._chart(found)
        for row, about in rows:
            if about and (about.medicines or about.conditions or about.observed or about.unread):
                about.describe(row)
            yield row
        yield from self._cancellations(reports)

    def _cancellations(self, reports: list[Found]) -> Iterator[Result]:
        """A report's last version may withdraw it without listing its results again."""
        if not any(map(_is_withdrawn, reports)):
            return
        latest: dict[tuple[object, str], tuple[Found, _Who]] = {}
        dated = all(_issued(found.resource) for found in reports)
        for found in sorted(reports, key=lambda each: _issued(each.resource) or "") if dated else reports:
            if order := _order(found.resource):
                who = self._who(found.resource.subject, found)
                latest[who.chart, order] = (found, who)
        for (_, order), (found, who) in latest.items():
            if who.patient and _is_withdrawn(found):
                row = _row(
                    found, order=order, status="withdrawn", patient=who.patient, authority=who.authority
                )
                set_birth(row, who.born)
                yield row

    def _is_needed(self, resource: fhir.Resource) -> bool:
        if not isinstance(resource, fhir.Observation):
            return True
        needed = bool(resource.has_member) or any(
            self._selection.wanted(*_test(part)) or _context_column(part) or _test(part) == (None, None)
            for part in (resource, *resource.component)
        )
        self._selection.other_tests += not needed
        return needed

    def _link(self, report: Found) -> None:
        waiting = [(reference, report.scope) for reference in report.resource.result]
        if _word(report.resource.status) in ("partial", "preliminary", "registered"):
            self._unexplained.add(report)
        while waiting:
            member = self._store.follow(*waiting.pop(), fhir.Observation)
            if member and member[1] not in self._reports:
                self._reports[member[1]] = report
                if _STATUS.get(_word(member[0].status)) in ("pending", "preliminary"):
                    self._unexplained.discard(report)
                waiting += [(reference, member[1].scope) for reference in member[0].has_member]

    def _observed(self, found: Found) -> Iterator[tuple[Result, Chart | None]]:
        observation: fhir.Observation = found.resource
        holder = self._reports.get(found)
        report: fhir.DiagnosticReport = holder.resource if holder else _NO_REPORT
        report_scope = holder.scope if holder else found.scope
        who = (
            self._who(observation.subject, found)
            if observation.subject or not holder
            else self._who(report.subject, holder)
        )
        chart = self._charts[who.chart]

        reference, scope = observation.specimen, found.scope
        if not reference and len(report.specimen) == 1:
            reference, scope = report.specimen[0], report_scope
        specimen = (self._store.follow(reference, scope, fhir.Specimen) or (_NO_SPECIMEN,))[0]
        collection = specimen.collection
        times = (
            collection.collected_date_time or collection.collected_period.start,
            observation.effective(),
            report.effective(),
        )
        taken = next(filter(None, map(moment, times)), None)
        day = taken.text[:10] if taken else None
        issued = _sortable(observation.issued or report.issued or observation.meta.last_updated)
        status = _STATUS.get(_word(observation.status), "unknown")
        if _STATUS.get(_word(report.status)) == "withdrawn":
            status = "withdrawn"
        elif status == "final" and _STATUS.get(_word(report.status)) == "corrected":
            status = "reissued"
        elif status == "final" and holder in self._unexplained:
            status = "preliminary"
        requests = [(r, found.scope) for r in observation.based_on] + [
            (r, report_scope) for r in report.based_on
        ]

        for part in (observation, *observation.component):
            code, name = _test(part)
            value, unit = _value(part)
            if not code and not name and value:
                fault = "This Observation has a value and names no test."
                yield _row(found, fault=fault), None
            elif self._selection.wanted(code, name):
                if (
                    value is None
                    and part is observation
                    and (observation.has_member or observation.component)
                ):
                    continue  # a heading
                row = _row(found, code=code, name=name, flag=_flag(part))
                row.value, row.unit, row.status = value or _why_absent(part), unit, status
                row.interval, row.problem = _interval(part, unit)
                row.patient, row.authority, row.subject, row.sex = who[:4]
                row.group = 0 if who.patient else self._unnamed.setdefault(who.chart, len(self._unnamed))
                row.sample = _identifier(specimen.identifier)[0] or _name(reference)
                row.specimen = lines(*specimen.type.codes(), *specimen.type.names())
                row.order = _order(report) or (_name(requests[0][0]) if requests else None)
                row.result, row.issued = _text(observation.id), issued
                row.comment = lines(observation.comment, *(note.text for note in observation.note))
                row.notes = lines(*self._request_notes(requests)) if requests else None
                if taken:
                    row.time, row.zone = taken
                    chart.last_day = max(chart.last_day, day or "")
                elif written := next(filter(None, times), None):
                    row.problem = lines(row.problem, f"The collection time {written[:40]!r} is not a date.")
                set_birth(row, who.born)
                if not who.born and found.scope.source in self._store.lost_patients:
                    row.problem = lines(row.problem, "A Patient that could not be read may be this one.")
                yield row, chart
            elif (column := _context_column(part)) and status != "withdrawn":
                coded = part.value_codeable_concept
                answers = coded.codes() + coded.names() if coded else [value] if value else []
                if cell := context_value(
                    column, answers, (part.value_quantity.code or unit) if part.value_quantity else None
                ):
                    chart.observed.setdefault(day, {})[column] = cell

    def _request_notes(self, requests: list[tuple[fhir.Reference, Scope]]) -> Iterator[str | None]:
        for reference, scope in requests:
            if request := self._store.follow(reference, scope, fhir.ServiceRequest):
                yield from (reason.label() for reason in request[0].reason_code)
                yield from (note.text for note in request[0].note)

    def _chart(self, found: Found) -> None:
        resource = found.resource
        chart = self._charts[self._who(resource.subject, found).chart]
        if isinstance(resource, fhir.Condition):
            chart.conditions.append(resource)
            return
        reference = resource.medication_reference
        medication = self._store.follow(reference, found.scope, fhir.Medication)
        concept = resource.medication_codeable_concept or (medication[0].code if medication else None)
        names = concept.names() if concept else []
        chart.medicines += [(name, resource) for name in names or [reference and reference.display] if name]

    def _who(self, subject: fhir.Reference | None, found: Found) -> _Who:
        if subject is None or not subject.reference:
            patient, authority = _identifier((subject.identifier,) if subject and subject.identifier else ())
            return _Who(
                patient,
                authority,
                chart=(patient, authority) if patient else (found.scope, subject and subject.display),
            )
        name = subject.reference.partition("/_history/")[0]
        # A short reference is relative to the server of the entry that makes it.
        server = (
            _server(name) if "://" in name else None if name.startswith(("#", "urn:")) else _server(found.url)
        )
        full = f"{server}/{name}" if server and "://" not in name else name
        if (found.scope, full) not in self._people:
            self._people[found.scope, full] = self._look_up(name, full, server, found.scope)
        return self._people[found.scope, full]

    def _look_up(self, name: str, full: str, server: str | None, scope: Scope) -> _Who:
        reference = fhir.Reference(name)
        target = self._store.follow(fhir.Reference(full), scope, fhir.Patient)
        if not target and (short := self._store.follow(reference, scope, fhir.Patient)):
            target = short if not server or _server(short[1].url) in (None, server) else None
        person = target[0] if target else fhir.Patient()
        patient, authority = _identifier(person.identifier)
        if not patient and not name.startswith("#"):
            patient, authority = (
                _text(person.id) or _name(reference),
                server or (target and _server(target[1].url)),
            )
        subject = (
            None
            if name.startswith("#")
            else f"Patient/{person.id}"
            if person.id and "://" not in name
            else name
        )
        chart = (patient, authority, person.birth_date) if patient else (scope, name)
        return _Who(patient, authority, subject, _SEX.get(_word(person.gender)), person.birth_date, chart)


_NO_REPORT = fhir.DiagnosticReport()
_NO_SPECIMEN = fhir.Specimen()


def _row(found: Found, **fields: Any) -> Result:
    return Result(found.scope.source, found.scope.number, place=found.place, **fields)


def _order(report: fhir.DiagnosticReport) -> str | None:
    return _identifier(report.identifier)[0] or _text(report.id)


def _is_withdrawn(found: Found) -> bool:
    return _STATUS.get(_word(found.resource.status)) == "withdrawn"


def _issued(report: fhir.DiagnosticReport) -> str | None:
    return _sortable(report.meta.last_updated or report.issued)


def _sortable(time: str | None) -> str | None:
    found = moment(time)
    return found.sortable() if found else None


def _flag(part: fhir.Component) -> str | None:
    sent = part.interpretation
    if not sent:
        return None
    if isinstance(sent, str):
        return abnormal_flag([sent])
    concepts = sent if isinstance(sent, tuple) else (sent,)
    return abnormal_flag(code for each in concepts for code in (*each.codes(), *each.names()))


def _why_absent(part: fhir.Component) -> str | None:
    """A result that was wanted and is missing is outstanding, unlike one "not-performed"."""
    reason = part.data_absent_reason
    return "pending" if reason and not any(code.startswith("not-") for code in reason.codes()) else None


def _word(code: str | None) -> str | None:
    return code and code.strip().lower()


def _text(value: str | int | None) -> str | None:
    return None if value is None else str(value) or None


def _server(url: str | None) -> str | None:
    """https://a.example/fhir, of https://a.example/fhir/Patient/1."""
    return url.rsplit("/", 2)[0] if url and "://" in url else None


def _name(reference: fhir.Reference | None) -> str | None:
    if reference and reference.reference:
        return (
            reference.reference.partition("/_history/")[0]
            .rpartition("/")[2]
            .removeprefix("urn:uuid:")
            .lstrip("#")
            or None
        )
    return reference.identifier.value if reference and reference.identifier else None


def _identifier(identifiers: tuple[fhir.Identifier, ...]) -> tuple[str | None, str | None]:
    """The record number, else the official identifier, else the first; and its system."""
    if not (filled := [each for each in identifiers if each.value and each.use != "old"]):
        return None, None
    best = max(
        filled, key=lambda each: (bool(each.type and "MR" in each.type.codes()), each.use == "official")
    )
    return best.value, best.system


def _test(part: fhir.Component) -> tuple[str | None, str | None]:
    return lines(*part.code.codes()), lines(*part.code.names())


def _context_column(part: fhir.Component) -> str | None:
    return next((CONTEXT_CODES[code] for code in part.code.codes() if code in CONTEXT_CODES), None)


def _value(part: fhir.Component) -> tuple[str | None, str | None]:
    if quantity := part.value_quantity:
        number = quantity.number()
        comparator = (quantity.comparator or "").removeprefix("=")
        return number and comparator + number, quantity.unit or quantity.code
    if part.value_range is not None or part.value_ratio is not None:
        return "a range" if part.value_ratio is None else "a ratio", None
    if part.value_boolean is not None:
        return "yes" if part.value_boolean else "no", None
    coded = part.value_codeable_concept.label() if part.value_codeable_concept else None
    return (part.value_string or "").strip() or _text(part.value_integer) or coded, None


def _interval(part: fhir.Component, unit: str | None) -> tuple[str | None, str | None]:
    """The reference interval as text, or why none can be chosen."""
    ranges = [
        each
        for each in part.reference_range
        if not each.type or not each.type.codes() or "normal" in each.type.codes()
    ]
    if len(ranges) > 1:
        ranges = [each for each in ranges if not each.applies_to and not each.age]
        if len(ranges) != 1:
            return (
                None,
                f"{part.code.label()} comes with several reference intervals, so none of them was used.",
            )
    if not ranges:
        return None, None
    limits = ranges[0].low, ranges[0].high
    low, high = (limit and limit.number() for limit in limits)
    if not low and not high:
        return ranges[0].text, None
    text = f"{low} - {high}" if low and high else f">={low}" if low else f"<={high}"
    same = (None, unit, part.value_quantity and part.value_quantity.code)
    units = [limit.unit or limit.code for limit in limits if limit and (limit.unit or limit.code) not in same]
    return (f"{text} {units[0]}" if units else text), None
