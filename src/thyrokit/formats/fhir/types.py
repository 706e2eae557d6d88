"""The parts of FHIR resources that are read: R4, and STU3 where it agrees. The rest is skipped."""

from msgspec import Raw, Struct


class _Element(Struct, rename="camel", frozen=True, gc=False):
    pass


class Coding(_Element, frozen=True):
    system: str = ""
    code: str | int | None = None
    display: str | None = None


class Concept(_Element, frozen=True):
    coding: tuple[Coding, ...] = ()
    text: str | None = None

    def codes(self) -> list[str]:
        return [str(coding.code) for coding in self.coding if coding.code]

    def names(self) -> list[str]:
        return [name for name in (self.text, *(coding.display for coding in self.coding)) if name]

    def label(self) -> str | None:
        return next(iter(self.names() + self.codes()), None)


class Identifier(_Element, frozen=True):
    system: str | None = None
    value: str | None = None
    use: str | None = None
    type: Concept | None = None


class Reference(_Element, frozen=True):
    reference: str | None = None
    identifier: Identifier | None = None
    display: str | None = None


class Quantity(_Element, frozen=True):
    value: Raw = Raw(b"null")  # as written: 1.30 says more than 1.3
    comparator: str | None = None
    unit: str | None = None
    code: str | None = None

    def number(self) -> str | None:
        text = bytes(self.value).decode(errors="replace")
        return None if text == "null" else text.strip('" ') or None


class Period(_Element, frozen=True):
    start: str | None = None
    end: str | None = None


class Note(_Element, frozen=True):
    text: str | None = None


class Interval(_Element, frozen=True):
    low: Quantity | None = None
    high: Quantity | None = None
    text: str | None = None
    type: Concept | None = None
    applies_to: tuple[Concept, ...] = ()
    age: dict[str, Raw] | None = None


class Meta(_Element, frozen=True):
    last_updated: str | None = None


class Head(_Element, frozen=True):
    """What is needed of any resource, to decide how to read it."""

    resource_type: str
    contained: tuple[Raw, ...] = ()


class Entry(_Element, frozen=True):
    full_url: str | None = None
    resource: Raw = Raw(b"null")


class Resource(_Element, frozen=True):
    id: str | int | None = None


class Bundle(Resource, frozen=True):
    entry: tuple[Raw, ...] = ()


class Patient(Resource, frozen=True):
    identifier: tuple[Identifier, ...] = ()
    gender: str | None = None
    birth_date: str | None = None


class Event(Resource, frozen=True):
    status: str | None = None
    subject: Reference | None = None
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: Period = Period()

    def effective(self) -> str | None:
        return self.effective_date_time or self.effective_instant or self.effective_period.start


class Component(Event, frozen=True):
    code: Concept = Concept()
    value_quantity: Quantity | None = None
    value_string: str | None = None
    value_integer: int | None = None
    value_boolean: bool | None = None
    value_codeable_concept: Concept | None = None
    value_range: dict[str, Raw] | None = None
    value_ratio: dict[str, Raw] | None = None
    data_absent_reason: Concept | None = None
    interpretation: tuple[Concept, ...] | Concept | str = ()  # one concept in STU3
    reference_range: tuple[Interval, ...] = ()


class Observation(Component, frozen=True):
    issued: str | None = None
    meta: Meta = Meta()
    specimen: Reference | None = None
    based_on: tuple[Reference, ...] = ()
    has_member: tuple[Reference, ...] = ()
    component: tuple[Component, ...] = ()
    note: tuple[Note, ...] = ()
    comment: str | None = None  # STU3's note


class DiagnosticReport(Event, frozen=True):
    identifier: tuple[Identifier, ...] = ()
    issued: str | None = None
    meta: Meta = Meta()
    specimen: tuple[Reference, ...] = ()
    based_on: tuple[Reference, ...] = ()
    result: tuple[Reference, ...] = ()


class Collection(_Element, frozen=True):
    collected_date_time: str | None = None
    collected_period: Period = Period()


class Specimen(Resource, frozen=True):
    identifier: tuple[Identifier, ...] = ()
    type: Concept = Concept()
    collection: Collection = Collection()


class ServiceRequest(Resource, frozen=True):
    reason_code: tuple[Concept, ...] = ()
    note: tuple[Note, ...] = ()


class Medication(Resource, frozen=True):
    code: Concept = Concept()


class Repeat(_Element, frozen=True):
    bounds_period: Period = Period()


class Timing(_Element, frozen=True):
    repeat: Repeat = Repeat()


class Dosage(_Element, frozen=True):
    timing: Timing = Timing()


class MedicationUse(Event, frozen=True):
    """A MedicationStatement or a MedicationRequest."""

    medication_codeable_concept: Concept | None = None
    medication_reference: Reference | None = None
    intent: str | None = None
    do_not_perform: bool = False
    taken: str | None = None  # STU3
    authored_on: str | None = None
    dosage_instruction: tuple[Dosage, ...] = ()


class Condition(Event, frozen=True):
    code: Concept = Concept()
    clinical_status: Concept | str = ""
    verification_status: Concept | str = ""
    onset_date_time: str | None = None
    onset_period: Period = Period()
    abatement_date_time: str | None = None
    recorded_date: str | None = None


TYPES: dict[str, type[Resource]] = {
    "Bundle": Bundle,
    "Condition": Condition,
    "DiagnosticReport": DiagnosticReport,
    "Medication": Medication,
    "MedicationRequest": MedicationUse,
    "MedicationStatement": MedicationUse,
    "Observation": Observation,
    "Patient": Patient,
    "ServiceRequest": ServiceRequest,
    "Specimen": Specimen,
}
