"""Context from request notes and the names of medicines: "on thyroxine", "not on T4", "12 weeks pregnant".

A false yes or no changes the advice, so whatever is not plain is left unanswered.
The words are in data/notes.toml.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any

import polars as pl

from thyrokit.formats.cells import FEW, as_text, by_distinct
from thyrokit.panels.reading.note_grammar import DENIALS, DOUBTS, JOINS, Token, answer_for, is_meant
from thyrokit.panels.shipped import shipped

LONGEST_NOTE = 10_000  # characters; a longer note is not read, and is reported as unsure
_LONGEST_CLAUSE = 60  # words
_WEEKS_IN = {"d": 1 / 7, "7": 1 / 7, "w": 1.0, "52": 1.0, "m": 30.4375 / 7, "12": 30.4375 / 7}
_COUNTS = {"a": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6, "seven": 7, "eight": 8}

_USUAL_DOSES = {str(dose) for dose in range(25, 301, 25)}  # of levothyroxine, often typed with no unit
_EITHER = "thyroid hormone?"  # stands for a word such as "liothyroxine"

_TOKEN = re.compile(
    r"(?P<answer_no>(?<=[:=])(?<!\d:) ?0(?![\w.,/])|(?<![\w.,])0 ?(?:mcg|mg)\b)"  # "pregnant=0"
    r"|(?P<dose>\d+(?:[.,]\d+)? ?(?:mcg|[uµμm]g|micrograms?)\b(?!/[dm]?l\b))"
    r"|(?P<year>(?<![\w.])(?:19|20)\d\d\b)"
    r"|(?P<number>\d+(?:[.,/+]\d+)*)"
    r"|(?P<word>\b[rfhsn]/[ohpa]\b|\+ve\b|(?<=\w)&[tf]\b|[^\W_]+(?:'[a-z]+)?)"
    r"|(?P<asks>(?<![^\s,;.(])\?+(?= ?\w))"  # "?pregnant" asks about what follows
    r"|(?P<asked>\?+)"  # "pregnant?" about what went before
    r"|(?P<doubt>\[ ?\]|:(?= *(?:[;\n]|$)))"  # a form that was left blank
    r"|(?P<end>[.;!\n\r|^])|(?P<break>,)"
)
_WEEKS = r"(?<![\d.,/+-])(\d\d?(?:\.\d)?)(?: ?\+ ?([0-6]))?"
_GESTATION = re.compile(
    rf"{_WEEKS}(?:[ -]?(?:weeks?|wks?|w)'?|/52)(?: of)? (?:preg|gestation|antenatal)"
    rf"|(?:preg[a-z]{{0,7}}|gestation|gestational age|antenatal)[ ,:=(-]*(?:at |now )?"
    rf"{_WEEKS} ?(?:weeks?|wks?|w|/52)\b(?! ago)"
    rf"|{_WEEKS}/40\b|preg[a-z]{{0,7}}[ ,:=(-]*(\d\d?)\+([0-6])\b"
)
_TIME_ON_DOSE = re.compile(
    rf"(?P<lasting>\bfor )?(?<![\w./-])(?P<count>\d{{1,3}}(?:\.\d)?|{'|'.join(_COUNTS)})"
    r"(?: ?(?P<unit>days?|weeks?|wks?|months?)|/(?P<of>7|52|12))\b(?P<ago> ago)?"
)


@dataclass(frozen=True)
class _Vocabulary:
    fields: tuple[str, ...]
    phrases: dict[tuple[str, ...], tuple[str, tuple[str, ...], str]]
    lengths: dict[str, list[int]]  # of the phrases that begin with a word, longest first
    hint: str  # a pattern found in every note that names any context


@cache
def _vocabulary() -> _Vocabulary:
    data = shipped("notes")

    def words(phrase: str) -> tuple[str, ...]:
        return tuple(found.group() for found in _TOKEN.finditer(phrase)) or (phrase,)

    phrases: dict[tuple[str, ...], tuple[str, tuple[str, ...], str]] = {}
    for field, entry in data["context"].items():
        for listed in ("names", "test_names", "short_names", "vague_names"):
            for name in entry.get(listed, ()):
                earlier = phrases.get(words(name), ("", ()))[1]
                phrases[words(name)] = (entry["kind"], (*earlier, field), listed)
    hints = {re.escape(max(phrase, key=len)) for phrase in phrases}
    hints |= {end for word in data["often_misspelt"] for end in _ends(word)}
    hint = "|".join(sorted(hints | {"/40", r"\d\+[0-6]"}))
    for kind, cues in data["cues"].items():
        phrases |= {(cue,) if cue[0] == "&" else words(cue): (kind, (), "") for cue in cues}
    phrases[_EITHER,] = ("medicine", ("on_levothyroxine",), "vague_names")
    lengths: dict[str, list[int]] = {}
    for phrase in sorted(phrases, key=len, reverse=True):
        if len(phrase) not in lengths.setdefault(phrase[0], []):
            lengths[phrase[0]].append(len(phrase))
    return _Vocabulary(tuple(data["context"]), phrases, lengths, hint)


def _ends(word: str) -> tuple[str, str]:
    """A slip of the keys leaves one of these as it is."""
    return word[:4], word[-5:]


@lru_cache(maxsize=4096)
def _respelt(word: str) -> str:
    """The word that was meant: thyroxine for "thyroxene". Between two medicines, a name that is vague."""
    vocabulary = _vocabulary()
    if word in vocabulary.lengths or not word.isalpha():
        return word
    alike = [
        right
        for right in shipped("notes")["often_misspelt"]
        if right[0] == word[0]
        and abs(len(right) - len(word)) <= 2
        and any(end in word for end in _ends(right))
    ]
    close = get_close_matches(word, alike, cutoff=0.85)
    if len({vocabulary.phrases[right,][1] for right in close}) > 1:
        return _EITHER
    return close[0] if close else word


def read_notes(notes: pl.Series) -> pl.DataFrame:
    """For each note, the yes-or-no context, `gestation_weeks` and `weeks_on_dose`; null where not said.

    `words` quotes the phrases used. `unsure` quotes those that leave a medicine or a pregnancy in doubt.
    """
    vocabulary = _vocabulary()
    schema: dict[str, Any] = dict.fromkeys((*vocabulary.fields, "tumour"), pl.Boolean)
    schema |= {
        "gestation_weeks": pl.Float64,
        "weeks_on_dose": pl.Float64,
        "words": pl.String,
        "unsure": pl.String,
    }
    notes, nothing = as_text(notes), dict.fromkeys(schema)
    if len(notes) > FEW:  # most notes name no context, and Polars is quicker to see that
        worth_reading = notes.str.to_lowercase().str.contains(vocabulary.hint)
        notes = notes.zip_with(worth_reading.fill_null(False), notes.clear(len(notes)))
    return by_distinct(notes, lambda note: tuple((nothing | _read(note)).values()), schema)


def _read(note: str) -> dict[str, Any]:
    if len(note) > LONGEST_NOTE:
        return {"unsure": f"a note of more than {LONGEST_NOTE:,} characters"}
    text = note.replace("İ", "I").lower().replace("’", "'")  # the same length, so that places agree
    said: dict[str, dict[str, set[bool | None]]] = {}  # field -> name -> its answers
    quotes: dict[str, list[str]] = {}
    clauses = list(_clauses(_tokens(text)))
    about_patient = []
    for clause, answers in _answers(clauses):
        quote = " ".join(note[clause[0].start : clause[-1].end].split())
        about_patient.append((clause, quote))
        for name, answer in answers:
            for field in name.fields:
                said.setdefault(field, {}).setdefault(text[name.start : name.end], set()).add(answer)
                quotes.setdefault(field, []).append(quote)

    found: dict[str, Any] = {field: _settle(field, names) for field, names in said.items()}
    if found.get("pregnant") and any(word in text for word in shipped("notes")["newborn"]):
        found["pregnant"] = None
    if found.get("pregnant") and (weeks := _gestation(text, about_patient)):
        found["gestation_weeks"] = weeks
    alone = sum(field.startswith("on_") for field in said) == 1
    if found.get("on_levothyroxine") and (timed := _time_on_dose(text, about_patient, alone)):
        found["weeks_on_dose"] = timed[0]
        quotes["weeks_on_dose"] = [timed[1]]
    used = [quote for field in quotes if found[field] is not None for quote in quotes[field]]
    matters = [
        field for field in quotes if field.startswith("on_") or field in ("pregnant", "pituitary_disease")
    ]
    unsure = [quote for field in matters if found[field] is None for quote in quotes[field]]
    return found | {
        "words": "; ".join(dict.fromkeys(used)) or None,
        "unsure": "; ".join(dict.fromkeys(unsure)) or None,
    }


def _settle(field: str, names: dict[str, set[bool | None]]) -> bool | None:
    """One answer from several. "Stopped carbimazole, on PTU" is a yes; a contradiction is nothing."""
    answers = set().union(*names.values())
    if True not in answers:
        return False if answers == {False} else None
    if False not in answers:
        return True
    other_medicine = field.startswith("on_") and field != "on_levothyroxine" and {True} in names.values()
    return True if other_medicine else None


def _tokens(text: str) -> Iterator[Token]:
    vocabulary = _vocabulary()
    found = list(_TOKEN.finditer(text))
    words = tuple(_respelt(word) if 5 < len(word := match.group()) < 20 else word for match in found)
    of_tests = any(vocabulary.phrases.get((word,), ("",))[0] == "testing" for word in words)
    at = 0
    while at < len(found):
        start = found[at].start()
        for length in vocabulary.lengths.get(words[at], ()):
            phrase = words[at : at + length]
            if entry := vocabulary.phrases.get(phrase):
                at += len(phrase)
                kind, fields, listed = entry
                short = listed == "short_names" or (listed == "test_names" and of_tests)
                if short and phrase[0] not in ("t4", "t3") and _is_bare_dose(words[at : at + 2]):
                    short = False
                kind = "word" if kind == "testing" else kind
                yield Token(kind, start, found[at - 1].end(), fields, short, listed == "vague_names")
                break
        else:
            kind = found[at].lastgroup or "word"
            if kind == "number" and re.fullmatch(r"([1-3]?\d|4[0-3])(\+[0-6])?/40", words[at]):
                yield Token("state", start, found[at].end(), ("pregnant",))
            elif kind == "number" and re.fullmatch(r"([1-3]\d|4[0-2])\+[0-6]", words[at]):  # "G2P1 28+3"
                yield Token("state", start, found[at].end(), ("pregnant",), vague=True)
            else:
                yield Token("ago" if words[at] == "ago" else kind, start, found[at].end())
            at += 1


def _is_bare_dose(words: tuple[str, ...]) -> bool:
    return bool(words) and words[0] in _USUAL_DOSES and not {"nmol", "pmol", "ng"} & set(words)


def _clauses(tokens: Iterator[Token]) -> Iterator[tuple[list[Token], bool]]:
    """Each clause, and whether it begins a sentence."""
    clause: list[Token] = []
    opens = True
    for token in tokens:
        if token.kind not in ("end", "break"):
            clause.append(token)
            continue
        if clause:
            yield clause, opens
            clause, opens = [], False
        opens = opens or token.kind == "end"
    if clause:
        yield clause, opens


def _answers(
    clauses: list[tuple[list[Token], bool]],
) -> Iterator[tuple[list[Token], list[tuple[Token, bool | None]]]]:
    """The clauses that are about the patient, each with its names and what it says of them."""
    relative = family = False
    listing = None  # the kind of the last name, if it was denied or doubted: a list after it may be too
    for at, (clause, opens) in enumerate(clauses):
        kinds = {token.kind for token in clause}
        # Standing advice is about nobody, but "on thyroxine, please interpret" may not be that.
        own = len(clause) == 1 or clause[0].kind in ("taking", "started")
        own = own or (clause[0].kind == "number" and clause[1].start > clause[0].end)
        advice = "general" in kinds
        if opens:
            relative, family, listing = False, False, None
        following = clauses[at + 1][0] if at + 1 < len(clauses) else []
        if any(token.fields for token in following):
            following = []  # it has a subject of its own
        elif at + 1 < len(clauses) and not clauses[at + 1][1] and any(t.kind == "general" for t in following):
            advice = True  # "In pregnancy, other ranges apply"
        if advice:
            if own:
                taken = clause[0].kind in ("taking", "started")
                yield (
                    clause,
                    [(token, None) for token in clause if token.fields and (taken or not token.short)],
                )
            return
        answers: list[tuple[Token, bool | None]] = []
        for place, name in enumerate(clause):
            family = family or name.kind == "family"
            lasting = name.kind in ("history", "procedure")
            if not name.fields or "person" in kinds or (lasting and (family or "family" in kinds)):
                continue
            if len(clause) > _LONGEST_CLAUSE:
                answers.append((name, None))
                continue
            before = [token.kind for token in clause[:place] if token.kind != "filler"]
            after = [token.kind for token in clause[place + 1 :] if token.kind != "filler"]
            if not is_meant(name, before, after):
                continue
            answer = name.kind == "query" or answer_for(
                name, before, after, [token.kind for token in following]
            )
            listed = listing == name.kind and set(before) <= {name.kind, *JOINS} and "dose" not in after
            if relative or "family" in kinds or (listed and answer and name.kind != "query"):
                answer = None
            answers.append((name, answer))
        if answers:
            listing = None if answers[-1][1] else answers[-1][0].kind
        if "allergy" in kinds:
            listing = "medicine"
        if "person" in kinds:
            relative = True
            # "Pregnant mother has Graves": the patient's or not, a person should look.
            answers = [
                (t, None)
                for t in clause[: [t.kind for t in clause].index("person")]
                if t.fields and not t.short
            ]
        yield clause, answers


def _gestation(text: str, clauses: list[tuple[list[Token], str]]) -> float | None:
    weeks = set()
    for match in _GESTATION.finditer(text[: clauses[-1][0][-1].end]):
        whole, *days = (group for group in match.groups() if group)
        weeks.add(float(whole) + sum(map(int, days)) / 7)
    return weeks.pop() if len(weeks) == 1 and 2 <= min(weeks) <= 44 else None


def _time_on_dose(text: str, clauses: list[tuple[list[Token], str]], alone: bool) -> tuple[float, str] | None:
    """Weeks since levothyroxine was started or changed, with the words. `alone`: no other medicine."""
    times = []
    for clause, quote in clauses:
        words = text[clause[0].start : clause[-1].end]
        kinds = {token.kind for token in clause}
        named = {token.fields[0] for token in clause if token.fields and token.kind != "query"}
        matches = list(_TIME_ON_DOSE.finditer(words))
        implied = alone and not named and ("dose" in words or clause[0].kind in ("started", "changed"))
        if len(matches) != 1 or kinds & {*DOUBTS, *DENIALS} or not (named == {"on_levothyroxine"} or implied):
            continue
        match = matches[0]
        if (
            implied
            and "dose" not in words
            and any(t.kind == "word" and t.end <= clause[0].start + match.start() for t in clause)
        ):
            continue  # "started iron 2 weeks ago"
        count = _COUNTS.get(match["count"]) or float(match["count"])
        weeks = count * _WEEKS_IN[match["of"] or match["unit"][0]]
        changed = match["ago"] and kinds & {"started", "changed"}
        lasting = match["lasting"] and named and clause[0].kind in ("taking", "medicine", "query")
        lasting = lasting and text[: clause[0].start + match.start()].rstrip().endswith(
            _last_name(text, clause)
        )
        # A long time on the medicine says nothing of the time on this dose.
        if (changed and "changed" in kinds) or ((changed or lasting) and weeks <= 12):
            times.append((weeks, quote))
    return min(times, default=None)


def _last_name(text: str, clause: list[Token]) -> str:
    last = [token for token in clause if token.kind in ("medicine", "dose")][-1]
    return text[last.start : last.end]
