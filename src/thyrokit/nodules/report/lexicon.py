"""Load the word lists in data/, and find their phrases among a sentence's words.

A phrase is a row of slots with spaces between. A slot is one word, or several with ``|`` between.
``margin(s)`` stands for both forms, ``$name`` for a set of words, and a final ``?`` makes the slot optional.
``<n>``, ``<letter>``, ``<year>`` and ``<date>`` stand for any such word.
Letter case and hyphens do not count. The longest phrase wins.
"""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

Meaning = tuple[str, ...]  # the phrase's keys in its file, such as ("finding", "margin", "smooth")


class _Slot(NamedTuple):
    words: frozenset[str]
    optional: bool


class Phrases:
    """Phrases with their meanings, indexed by first word."""

    def __init__(self) -> None:
        self._by_first: defaultdict[str, list[tuple[list[_Slot], Meaning]]] = defaultdict(list)

    def add(self, slots: list[_Slot], meaning: Meaning) -> None:
        for place, slot in enumerate(slots):
            for word in slot.words:
                self._by_first[word].append((slots[place + 1 :], meaning))
            if not slot.optional:
                break

    def longest(self, words: Sequence[tuple[str, str]], start: int) -> tuple[int, list[Meaning]]:
        """Where the longest phrase at `start` ends, and all it means. A word is its text and its class."""
        end, meanings = start, []
        for form in words[start]:
            for slots, meaning in self._by_first.get(form, ()):
                at = start + 1
                for allowed, optional in slots:
                    if at < len(words) and not allowed.isdisjoint(words[at]):
                        at += 1
                    elif not optional:
                        break
                else:
                    if at > end:
                        end, meanings = at, [meaning]
                    elif at == end:
                        meanings.append(meaning)
        return end, meanings


class Lexicon(NamedTuple):
    terms: Phrases
    headings: Phrases
    punctuation: Phrases
    known: set[str]  # every word of every phrase
    often_mistyped: list[str]

    def respell(self, word: str) -> str:
        if len(word) < 8 or word in self.known:
            return word
        alike = [
            spelt
            for spelt in self.often_mistyped
            if spelt[:4] == word[:4] and abs(len(spelt) - len(word)) < 3
        ]
        return next(iter(get_close_matches(word, alike, n=1, cutoff=0.88)), word) if alike else word


@cache
def lexicon() -> Lexicon:
    found = Lexicon(Phrases(), Phrases(), Phrases(), set(), [])
    apart = {"heading": found.headings, "punctuation": found.punctuation}
    for name in ("findings.toml", "grammar.toml"):
        data = tomllib.loads((files(__package__) / "data" / name).read_text(encoding="utf-8"))
        sets = data.pop("sets")
        found.often_mistyped.extend(data.pop("often_mistyped", []))
        for meaning, phrase in _entries(data, ()):
            slots = [_slot(written, sets) for written in phrase.split()]
            apart.get(meaning[0], found.terms).add(slots, meaning)
            found.known.update(*(slot.words for slot in slots))
    return found


def _entries(table: dict[str, Any], keys: Meaning) -> Iterator[tuple[Meaning, str]]:
    for key, content in table.items():
        if isinstance(content, dict):
            yield from _entries(content, (*keys, key))
        else:
            yield from (((*keys, key), phrase) for phrase in content)


def _slot(written: str, sets: dict[str, str]) -> _Slot:
    optional = written.endswith("?") and not written.endswith("|?")
    choices = re.sub(r"\$(\w+)", lambda name: sets[name[1]], written[:-1] if optional else written)
    return _Slot(frozenset(re.sub(r"(\w+)\((\w+)\)", r"\1|\1\2", choices).split("|")), optional)
