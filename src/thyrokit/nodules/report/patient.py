"""Read what a report says of the patient rather than of one nodule."""

import re

from thyrokit.nodules.report.clause import Clause
from thyrokit.nodules.report.nodule import ReportedNodule
from thyrokit.nodules.report.sections import Sentence
from thyrokit.nodules.report.tokens import Token

_SPAN = r"(?P<span>y(?:ea)?rs?|y|months?|mos?|weeks?|days?)"
_SEX = r"(?:[\s,/-]{0,3}(?P<sex>female|male|woman|man|lady|gentleman|girl|boy|f|m)\b)"
_NUMBER = r"(?<![\w.,/])(?P<age>\d{1,3}(?:\.\d)?)"
_AGES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"{_NUMBER}[ -]?(?:{_SPAN}[\s-]{{1,3}}(?:old|of age)|y/o|y\.o|yo)\b\.?{_SEX}?",
        rf"\b(?:age|aged|age ?/ ?(?:sex|gender)) ?[:=-]?[ \t]{{0,9}}{_NUMBER} ?(?:{_SPAN}\b)?{_SEX}?",
        rf"(?:^|[:.,] ){_NUMBER} ?(?:{_SPAN} ?)?/?(?P<sex>(?-i:F|M))(?=[,.]| with|\s*$|\s*\n)",
    )
]
_SEX_FIELD = re.compile(r"\b(?:sex|gender) ?: ?(?P<sex>female|male|f|m)\b", re.IGNORECASE)
_NOT_THE_PATIENT_NOW = re.compile(
    r"\b(?:her|his|at|when|since|from|under|over|mother|father|sister|brother|son|daughter|gestational)\b[^.:,]{0,14}$",
    re.IGNORECASE,
)
_NOT_A_PERSON = re.compile(
    r" ?(?:scan|study|report|ultrasound|images|biopsy|son|daughter|baby)", re.IGNORECASE
)
_IN_A_YEAR = {"y": 1, "m": 12, "w": 52, "d": 365}


def describe_patient(text: str, sentences: list[Sentence], clauses: list[Clause]) -> ReportedNodule:
    """The findings that hold for every nodule of the report."""
    patient = ReportedNodule()
    _read_age_and_sex(text, patient)
    for name in ("tsh_low", "high_risk_history"):
        read_anywhere(sentences, name, patient)
    _read_nodes(clauses, patient)
    return patient


def _read_age_and_sex(text: str, patient: ReportedNodule) -> None:
    said = [
        match
        for pattern in _AGES
        for match in pattern.finditer(text)
        if not _NOT_THE_PATIENT_NOW.search(text[max(match.start() - 26, 0) : match.start()])
        and not _NOT_A_PERSON.match(text, match.end())
    ]
    ages = {float(m["age"]) / _IN_A_YEAR[(m["span"] or "y")[0].lower()] for m in said}
    if len(ages) == 1:
        patient.findings["age"], patient.evidence["age"] = ages.pop(), [said[0].span()]
    elif ages:
        patient.problems.append(
            f"age is left blank: the report gives {min(ages):.3g} and {max(ages):.3g} years."
        )
    said = [match for match in (*said, *_SEX_FIELD.finditer(text)) if match["sex"]]
    sexes = {"F" if m["sex"].lower() in ("f", "female", "woman", "lady", "girl") else "M" for m in said}
    if len(sexes) == 1:
        patient.findings["sex"], patient.evidence["sex"] = sexes.pop(), [said[0].span("sex")]


def read_anywhere(sentences: list[Sentence], name: str, nodule: ReportedNodule) -> None:
    """A yes-or-no column that any part of the report may state, the history too."""
    said = [
        token
        for sentence in sentences
        if sentence.section not in ("legend", "advice")
        for token in sentence.tokens
        if token.kind == "finding" and token.name == name and not token.hedged
    ]
    if said := [token for token in said if not token.denied] or said:
        nodule.findings[name] = not said[0].denied
        nodule.evidence[name] = [(token.start, token.end) for token in said[:3]]


def _read_nodes(clauses: list[Clause], patient: ReportedNodule) -> None:
    """Yes if any node is called suspicious; no if nodes are denied or called normal, and none is in doubt."""
    verdicts: dict[bool | None, list[Clause]] = {}
    for clause in clauses:
        if clause.about == "node":
            verdicts.setdefault(_verdict(clause), []).append(clause)
    if True in verdicts or set(verdicts) == {False}:
        verdict = True in verdicts
        patient.findings["suspicious_nodes"] = verdict
        patient.evidence["suspicious_nodes"] = [
            (c.tokens[0].start, c.tokens[-1].end) for c in verdicts[verdict][:3]
        ]
    elif any(clause.sizes() or clause.stated("foci", "composition") for clause in verdicts.get(None, [])):
        patient.problems.append(
            "suspicious_nodes is left blank: a node is described, but not called normal or suspicious."
        )


def is_worry(token: Token) -> bool:
    return token.kind == "suspicious" or token.text.startswith(("suspicious", "concerning", "worrisome"))


def _verdict(clause: Clause) -> bool | None:
    worries = [token for token in clause.tokens if is_worry(token) and not token.earlier]
    if any(token.kind == "node" and token.denied for token in clause.subject or clause.tokens):
        return False
    if worries:
        return any(not token.denied and not _follows_denial(clause, token) for token in worries)
    normal = [token for token in clause.tokens if token.kind in ("normal", "absent")]
    return False if any(not _follows_denial(clause, token) for token in normal) else None


def _follows_denial(clause: Clause, token: Token) -> bool:
    place = clause.tokens.index(token)
    return any(
        t.kind in ("no", "not") or t.text in ("loss", "lost")
        for t in clause.tokens[max(place - 3, 0) : place]
    )
