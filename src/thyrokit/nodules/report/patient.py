"""Read what a report says of the patient rather than of one nodule."""

import re
from datetime import datetime
from itertools import takewhile

import polars as pl

from thyrokit.formats.dates import parse_dates
from thyrokit.formats.spans import OLDEST, read_span
from thyrokit.nodules.plan import years_between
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
_DAY = r"[ :.]{1,9}(\d{1,4}[/.-]\w{1,9}[/.-]\d{1,4}|\d\d? [a-z]{3,9},? \d{4}|[a-z]{3,9} \d\d?,? \d{4})"
_BORN = re.compile(rf"\b(?:d\.?o\.?b|date of birth|birth ?date|born){_DAY}", re.IGNORECASE)
_SCANNED = re.compile(
    rf"(?:(?:^|[.,|\t] *|  )(?:(?:exam|examination|study|scan) )?date(?: of (?:exam|examination|study|scan))?){_DAY}",
    re.IGNORECASE | re.MULTILINE,
)
_CYTOLOGY = re.compile(
    r"\b(?:bethesda(?:\s\w+)?[\s:]{1,3}(?:[1-6]|[iv]{1,3})\b|thy ?[1-5]|known\s(?:papillary|medullary)"
    r"|(?:benign|malignant)\s(?:cytology|fna|biopsy)"
    r"|(?:biopsy|fna[bc]?|cytology)[\s:-]{1,3}(?:(?:was|showed|revealed|result)[\s:]{1,3})?"
    r"(?:benign|malignan\w+|proven|confirmed|papillary|medullary|atypi\w+|non-?diagnostic))",
    re.IGNORECASE,
)
_OF_A_CHILD = re.compile(r"\b(?:pa?ediatric|adolescent|teenage[dr]?)\b", re.IGNORECASE)
_METASTATIC = {"punctate", "cystic", "mixed"}  # in a lymph node; thyrokit's judgement
_UNSURE_OF_NODE = {
    "indeterminate",
    "enlarged",
    "rounded",
    "round",
    "atypical",
    "necrotic",
    "bulky",
    "lymphadenopathy",
}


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
    ages = {age for m in said if (age := read_span(f"{m['age']} {m['span'] or ''}".strip())[0]) is not None}
    if len(ages) == 1:
        patient.findings["age"], patient.evidence["age"] = ages.pop(), [said[0].span()]
    elif ages:
        patient.problems.append(
            f"age is left blank: the report gives {min(ages):.3g} and {max(ages):.3g} years."
        )
    elif born := _BORN.search(text):
        _read_birth(born, _SCANNED.search(text), patient)
    elif child := _OF_A_CHILD.search(text):
        patient.problems.append(
            f'age is left blank: the report says "{child[0]}". Give the age: the advice is for adults only.'
        )
    said = [match for match in (*said, *_SEX_FIELD.finditer(text)) if match["sex"]]
    sexes = {"F" if m["sex"].lower() in ("f", "female", "woman", "lady", "girl") else "M" for m in said}
    if len(sexes) == 1:
        patient.findings["sex"], patient.evidence["sex"] = sexes.pop(), [said[0].span("sex")]


def _read_birth(born: re.Match[str], scanned: re.Match[str] | None, patient: ReportedNodule) -> None:
    """The age on the day of the scan, or else today; the lower, if day and month can be either way round."""
    ages = []
    for order in ("dmy", "mdy"):
        birth, scan = parse_dates(pl.Series([born[1], scanned and scanned[1]], dtype=pl.String), order)[
            "value"
        ]
        if birth and (scan or not scanned):
            ages.append(years_between(birth, scan or datetime.today()))
    if ages and 0 <= min(ages) <= OLDEST:
        patient.findings["age"], patient.evidence["age"] = float(min(ages)), [born.span()]
    else:
        patient.problems.append(f'age is left blank: none can be worked out from the birth on "{born[1]}".')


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


def note_unclaimed(text: str, sentences: list[Sentence], nodules: list[ReportedNodule]) -> None:
    """Uptake and cytology change the advice, so say if the report has one that no nodule was given."""
    uptake = [
        text[token.start : token.end]
        for sentence in sentences
        for token in sentence.tokens
        if token.name == "pet_avid" and not token.denied and sentence.section != "legend"
    ]
    for name, said in (("pet_avid", uptake), ("bethesda", _CYTOLOGY.findall(text))):
        if said and not any(name in nodule.findings for nodule in nodules):
            for nodule in nodules:
                nodule.problems.append(
                    f'{name} is left blank: the report says "{" ".join(said[0].split())}". '
                    "If that is this nodule's, give it as a finding: it can change the advice."
                )


def _read_nodes(clauses: list[Clause], patient: ReportedNodule) -> None:
    """Yes if any node is called or looks suspicious; no if all are denied or called normal."""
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
    elif any(_is_described(clause) for clause in verdicts.get(None, [])):
        patient.problems.append(
            "suspicious_nodes is left blank: a node is described, but not called normal or suspicious."
        )


def _is_described(node: Clause) -> bool:
    doubted = node.has("maybe") or any(
        t.text in _UNSURE_OF_NODE and not _follows_denial(node, t) for t in node.tokens
    )
    return doubted or bool(node.sizes() or node.stated("foci", "composition"))


def is_worry(token: Token) -> bool:
    return token.kind == "suspicious" or token.text.startswith(("suspicious", "concerning", "worrisome"))


def _verdict(clause: Clause) -> bool | None:
    worries = [token for token in clause.tokens if is_worry(token) and not token.earlier]
    if any(token.kind == "node" and token.denied for token in clause.subject or clause.tokens):
        return False
    if _looks_metastatic(clause):
        return True
    if worries:
        return any(not token.denied and not _follows_denial(clause, token) for token in worries)
    normal = [token for token in clause.tokens if token.kind in ("normal", "absent")]
    return False if any(not _follows_denial(clause, token) for token in normal) else None


def _looks_metastatic(node: Clause) -> bool:
    """A measured node with punctate foci or cystic change, which the report does not call normal."""
    if not node.sizes() or node.has("normal"):
        return False
    affirmed = takewhile(lambda token: token.kind not in ("no", "not"), node.tokens)
    signs = [t for t in affirmed if t.name in ("foci", "composition", "part") and t.value in _METASTATIC]
    return any(not (sign.denied or sign.hedged or sign.earlier) for sign in signs)


def _follows_denial(clause: Clause, token: Token) -> bool:
    place = clause.tokens.index(token)
    return any(
        t.kind in ("no", "not") or t.text in ("loss", "lost")
        for t in clause.tokens[max(place - 3, 0) : place]
    )
