"""Undo a report's layout: join wrapped lines, cut sentences, and note each one's section and list item."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from thyrokit.nodules.report.lexicon import lexicon
from thyrokit.nodules.report.sizes import complete_sizes, gather_sizes
from thyrokit.nodules.report.tables import unfold_tables
from thyrokit.nodules.report.tokens import Token, forms, kind_at, name_terms, split_words, token_at


@dataclass
class Sentence:
    tokens: list[Token]
    section: str = "findings"  # a key of [heading] in data/grammar.toml
    opens_section: bool = False
    opens_line: bool = False
    opens_paragraph: bool = False
    item: int | None = None  # its number in a list; 0 for a bullet


_LINE = re.compile(r"([^\n\r\f\v\u2028\u2029]*)(?:\r\n|.|$)", re.DOTALL)
_ITEM = re.compile(
    r"\s*(?:\(?(\d\d?|[a-hA-H]|[ivx]{2,4})(?:\)|\.(?!\d)|:\s| -\s)|[-–•*·>o▪◦](?=\s)|[-•](?=\w))"
)
_FIELD = re.compile(
    r"\s*(?:[\w#()/ -]{1,32}:(?!\d)|(?:nodule|lesion) ?#? ?\d\d?\b(?![.,]\d| ?[xcm]))", re.IGNORECASE
)
_JOINERS = {
    "a",
    "an",
    "the",
    "and",
    "or",
    "of",
    "in",
    "with",
    "without",
    "x",
    "by",
    "is",
    "are",
    "to",
    "than",
}
_JOINERS |= {
    "measuring",
    "measures",
    "at",
    "on",
    "not",
    "which",
    "from",
    "has",
    "previously",
    "rads",
    "tirads",
}
_ABBREVIATIONS = {
    "approx",
    "appx",
    "vs",
    "rt",
    "lt",
    "dr",
    "e",
    "g",
    "i",
    "prev",
    "max",
    "irreg",
    "inf",
    "sup",
}
_ABBREVIATIONS |= {"meas", "ca", "cf", "r", "l", "predom", "incl", "cat", "poss", "v"}


def sentences(text: str) -> list[Sentence]:
    found: list[Sentence] = []
    lines = [match.span(1) for match in _LINE.finditer(text)]
    section, gap = "findings", True
    for line in _join_wrapped(unfold_tables(lines, text), text):
        item, words = (None, line) if isinstance(line, list) else _line_words(text, *line)
        if not words:
            gap = gap or item is None
            continue
        opens_line, heading = True, None
        for piece in _cut(words, text):
            if len(piece) == 1 and piece[0].text.isdecimal() and not opens_line:
                item = int(piece[0].text[:2])
                continue
            title, piece = _heading(piece, opens_line)
            if title:
                # A heading for nodules does not end an impression or an addendum.
                section = section if title == "findings" and section == "addendum" else title
                heading = title
            if len(piece) > 2 and piece[0].text.isdecimal() and piece[1].text == ")":
                item, piece = int(piece[0].text[:2]), piece[2:]
            if title and len(piece) == 1 and piece[0].text == "1":
                item, piece = 1, []
            tokens = name_terms(gather_sizes(piece), text)
            complete_sizes(tokens)
            found.append(Sentence(tokens, section, heading is not None, opens_line, gap, item))
            item = None if tokens else item
            opens_line, heading, gap = False, None, False
    _end_open_sections(found)
    return [sentence for sentence in found if sentence.tokens or sentence.opens_section]


def _line_words(text: str, start: int, end: int) -> tuple[int | None, list[Token]]:
    marker = _ITEM.match(text, start, end)
    if not marker:
        return None, split_words(text, start, end)
    number = marker[1] or ""
    return int(number) if number.isdecimal() else 0, split_words(text, marker.end(), end)


def _join_wrapped(
    lines: list[tuple[int, int] | list[Token]], text: str
) -> Iterator[tuple[int, int] | list[Token]]:
    """Join each line to the next where only the page's width broke them. Table cells pass through."""
    written = [text[line[0] : line[1]].rstrip() if isinstance(line, tuple) else "" for line in lines]
    width = max(map(len, written))
    full = [len(a) + 1 + len(b.split()[0]) > width - 3 if b else False for a, b in pairwise([*written, ""])]
    wrapped = 30 <= width <= 130 and (sum(full) > 1 or text.rstrip().endswith("."))
    start = None
    for place, line in enumerate(lines):
        if isinstance(line, list):
            yield line
            continue
        start = line[0] if start is None else start
        following = written[place + 1] if place + 1 < len(lines) else ""
        if not _runs_on(written[place], following, wrapped and full[place], width):
            yield start, line[1]
            start = None


def _runs_on(line: str, following: str, full: bool, width: int) -> bool:
    if not line or not following:
        return False
    last, first = line.split()[-1].lower(), following.lstrip()[0]
    if last.endswith(("rads", "category")) and first.isdecimal() and full:
        return True
    if _ITEM.match(following) or line.endswith((".", ";")):
        return False
    if last in _JOINERS and ":" not in line[-6:] and not line.endswith(" A"):
        return full or not _FIELD.match(following)
    if _FIELD.match(following):
        return False
    if line.endswith(":"):  # a field whose value is on the next line
        return len(following.split()) < 8 and not _heading(split_words(line, 0, len(line)), True)[0]
    if line.endswith((",", "-")) or (first.islower() and len(line) > max(35, 0.6 * width)):
        return True
    return full and (not first.isupper() or following.split()[0].isupper() or line.endswith(" A"))


def _cut(words: list[Token], text: str) -> Iterator[list[Token]]:
    """Cut at full stops and semicolons, typed or spoken."""
    piece: list[Token] = []
    place, known = 0, forms(words)
    while place < len(words):
        word, before, after = words[place], token_at(words, place - 1), token_at(words, place + 1)
        end, meanings = lexicon().punctuation.longest(known, place)
        if meanings and before.text not in (
            "time",
            "month",
            "year",
            "interval",
            "this",
            "of",
            "the",
            "sigmoid",
        ):
            word = Token("sign", word.start, words[end - 1].end, meanings[0][1])
        place = max(end, place + 1)
        if word.text == "." and after.kind:
            numbered = (
                before.text == "no" and after.kind == "number" and kind_at(piece, len(piece) - 2) == "word"
            )
            numbered &= token_at(piece, len(piece) - 2).text in ("nodule", "lesion")
            short = before.text in _ABBREVIATIONS and (len(piece) == 1 or not text[after.start].isupper())
            short |= before.text in ("rt", "lt", "approx")
            if numbered or short or after.text in ("x", ",", ")"):
                continue
        if word.text in (".", ";", "!"):
            if piece:
                yield piece
            piece = []
        else:
            piece.append(word)
    if piece:
        yield piece


def _heading(words: list[Token], opens_line: bool) -> tuple[str | None, list[Token]]:
    """The section that these words open, and the words after its heading."""
    start = next((place for place, word in enumerate(words) if word.text not in "#=-["), len(words))
    if start == len(words):
        return None, []
    end, meanings = lexicon().headings.longest(forms(words[: start + 12]), start)
    if not meanings:
        return None, words
    title, after = meanings[0][1], token_at(words, end)
    if title == "addendum":
        colon = next(
            (
                at
                for at, word in enumerate(words[:12])
                if word.text == ":" and not kind_at(words, at + 1) == "number"
            ),
            end - 1,
        )
        return title, words[colon + 1 :]
    if after.text in (":", "-", "=", "]") or (not after.kind and opens_line):
        return title, words[end + 1 :]
    unmarked = words[start].text in ("impression", "conclusion", "findings", "indication", "in")
    if unmarked and after.text not in ("of", "on", "are", "is", "consistent", "suggest", "in", "as"):
        return title, words[end + (after.text == ",") :]
    return None, words


def _end_open_sections(found: list[Sentence]) -> None:
    """A history, advice or legend often ends with no heading after it: the findings just go on."""
    starts = [place for place, sentence in enumerate(found) if sentence.opens_section]
    outer = "findings"
    for start, end in pairwise([*starts, len(found)]):
        section = found[start].section
        if section not in ("history", "advice"):
            outer = section if section != "legend" else outer
            continue
        if section == "history" and end < len(found) and found[end].section == "findings":
            if any(sentence.tokens for sentence in found[end : end + 2]) and not _has_sizes(
                found[start + 1 : end]
            ):
                continue
        body = [sentence for sentence in found[start:end] if sentence.tokens]
        several_lines = any(sentence.opens_line for sentence in found[start + 1 :] if sentence.tokens)
        over = False
        for sentence in body[1:]:
            if section == "history":
                over |= sentence.opens_line or not several_lines or _describes_gland(sentence)
            else:  # advice inside one nodule's block of a template
                over |= (
                    sentence.opens_line
                    and outer == "findings"
                    and sentence.tokens[0].kind in ("label", "finding")
                )
            if over:
                sentence.section = outer


def _has_sizes(found: list[Sentence]) -> bool:
    return any(map(_describes_gland, found))


def _describes_gland(sentence: Sentence) -> bool:
    kinds = [token.kind for token in sentence.tokens[:5]]
    return ("lobe" in kinds or "gland" in kinds) and ("is" in kinds or "size" in kinds)
