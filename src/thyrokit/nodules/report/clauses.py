"""Divide a sentence into clauses, each about one thing: a nodule, a group, the gland, or something else."""

from dataclasses import dataclass, field
from itertools import pairwise

from thyrokit.nodules.report.senses import HEADS
from thyrokit.nodules.report.tokens import LOOKS, SEPARATORS, Token, kind_at, token_at


@dataclass
class Clause:
    about: str  # nodule, group, absent (a denied nodule), gland, node, elsewhere, or "" if it names nothing
    tokens: list[Token] = field(default_factory=list)
    subject: list[Token] = field(default_factory=list)  # the words that name it: "the larger left nodule"

    def has(self, *kinds: str) -> bool:
        return any(token.kind in kinds for token in self.tokens)

    def stated(self, *names: str) -> list[Token]:
        return [token for token in self.tokens if token.states(*names)]

    def sizes(self) -> list[Token]:
        return [token for token in self.tokens if token.kind == "size" and not token.earlier]

    def named(self, *kinds: str) -> Token | None:
        return next((token for token in self.subject if token.kind in kinds), None)


_DETERMINERS = {"a", "the", "count", "several", "known"}
_MODIFIERS = {"finding", "size", "word", "level", "lobe", "pole", "pick", "slight", "suspicious", "normal"}
_MODIFIERS |= {"stable", "similar", "same", "maybe", "(", ")", "eccentric", "bound", "number", "now", "not"}
_MODIFIERS |= {"suspicion", "changed", "compared", "detail"}
_PLACE = {
    "at",
    "the",
    "lobe",
    "pole",
    "word",
    "of",
    "there",
    "is",
    "was",
    "yes",
    ",",
    ":",
    "near",
    "it",
    "gland",
}
_REACH = 24


def clauses(tokens: list[Token]) -> list[Clause]:
    found = [Clause("")]
    done = 0  # tokens[:done] are in a clause
    after_subject = 0
    for place, token in enumerate(tokens):
        about = _about(tokens, place) if place >= after_subject else None
        if about is None:
            continue
        start = _phrase_start(tokens, place, after_subject)
        subject = tokens[start : place + 1]
        current = found[-1]
        current.tokens += tokens[done:start]
        done = max(done, start)
        role = _role(current, about, subject, token_at(tokens, start - 1))
        if role == "aside":
            _set_aside(subject + _trailing_place(tokens, place + 1))
        elif role == "same":
            current.subject += [t for t in subject if t.kind in HEADS or t.kind == "label"]
        elif role == "is":
            current.about = about
        if role != "new":
            after_subject = place + 1
            continue
        cut = _cut(current, subject, _trailing_place(tokens, place + 1))
        found.append(Clause(about, current.tokens[cut:], subject))
        del current.tokens[cut:]
        after_subject = place + 1
    found[-1].tokens += tokens[done:]
    return [member for clause in found if clause.tokens for member in _members(clause)]


def _about(tokens: list[Token], place: int) -> str | None:
    """What the token names, if it can be the subject of a clause."""
    token = tokens[place]
    if token.kind in HEADS:
        if token.denied:
            return "absent"
        return "group" if token.kind in ("nodules", "cysts") else "nodule"
    if token.kind in ("label", "row"):
        return "nodule"
    if token.kind in ("node", "elsewhere"):
        return token.kind
    if token.kind == "gland":
        governed = any(
            t.kind in ("at", "to", "of", "near", "compared") or t.name == "echogenicity"
            for t in _lead(tokens, place)
        )
        return None if governed or _noun_follows(tokens, place) else "gland"
    if token.kind == "pick" and not _noun_follows(tokens, place):
        before, after = kind_at(tokens, place - 1), token_at(tokens, place + 1)
        if token.name in ("all", "none"):
            return (
                "group" if before in ("", "and", ",", "but") and after.kind not in ("field", "axis") else None
            )
        alone = token.text in ("one", "another", "largest", "biggest") and before not in ("at", "of", "near")
        if token.text == "one" and place and kind_at(tokens, place - 1) in ("finding", "pick", "size"):
            alone = True
        if (alone or before in ("the", "a")) and after.kind not in (
            "field",
            "axis",
            "aspect",
            "lobe",
            "points",
        ):
            return "nodule" if after.text not in ("year", "side", "month") else None
    if token.kind == "lobe" and kind_at(tokens, place + 1) in ("is", "was", "with", "normal"):
        lead = [t.kind for t in _lead(tokens, place)]
        if "the" in lead and lead[-1] in SEPARATORS:
            return "gland"
    return None


def _lead(tokens: list[Token], place: int) -> list[Token]:
    """The words before a noun, nearest first, up to the first that is no article or plain adjective."""
    lead = []
    for token in reversed(tokens[max(place - 6, 0) : place]):
        lead.append(token)
        if token.kind not in ("the", "a", "word", "normal", "pick") and token.name != "side":
            break
    return lead


def _noun_follows(tokens: list[Token], place: int) -> bool:
    """Whether this word only begins a longer name, as "second" does in "a second, smaller, solid nodule"."""
    for at in range(place + 1, min(place + _REACH, len(tokens))):
        token = tokens[at]
        if token.kind in HEADS or token.kind in ("node", "elsewhere", "label"):
            return True
        if token.text == "one":
            return True
        if token.kind not in _MODIFIERS and (token.kind != "," or tokens[place].kind == "gland"):
            return False
    return False


def _phrase_start(tokens: list[Token], place: int, floor: int) -> int:
    """Where the noun phrase that ends at `place` begins."""
    if tokens[place].kind in ("label", "row"):
        return place
    start = place
    for at in range(place - 1, max(floor, place - _REACH) - 1, -1):
        token = tokens[at]
        if token.kind in _DETERMINERS or (token.kind == "no" and tokens[place].denied):
            while at > floor and (tokens[at - 1].kind in _DETERMINERS or tokens[at - 1].kind == "pick"):
                at -= 1
            return at
        if token.kind in _MODIFIERS:
            start = at if start == at + 1 else start
            if (
                token.kind == "pick"
                and token.name == "another"
                and kind_at(tokens, at - 1) not in _DETERMINERS
            ):
                return at
        elif token.kind not in (",", "or", "and") or (
            token.kind == "and" and not token_at(tokens, at - 1).states(*LOOKS)
        ):
            break
    return start


def _role(current: Clause, about: str, subject: list[Token], before: Token) -> str:
    """How a noun phrase stands to the clause so far.

    new: it opens a clause. same: it names the same nodule again. aside: it is only a landmark.
    is: it says that the thing was no thyroid nodule after all. part: it is part of the description.
    """
    kinds = {token.kind for token in subject}
    definite = bool(kinds & {"the", "label", "known"})
    recent = [token.kind for token in current.tokens[-3:]]
    explains = (
        "means" in recent
        or "maybe" in recent
        or subject[0].kind == "maybe"
        or before.text in ("versus", "vs")
    )
    copula = before.kind in ("is", "was") and "there" not in recent and not _opens_with_place(current.tokens)
    if before.kind == "near" and (definite or about not in ("nodule", "group")):
        return "aside"
    if about in ("node", "elsewhere"):
        if current.about in ("node", "elsewhere") and not (before.kind in SEPARATORS and "a" in kinds):
            return "is" if about == "node" else "part"
        if subject[-1].denied:
            return "new" if about == "node" else "part"
        placed = before.kind in ("at", "of", "is", "was") or (
            about == "elsewhere" and before.kind != "with" and "a" not in kinds
        )
        return (
            "is"
            if current.about in ("nodule", "group", "") and current.tokens and (explains or placed)
            else "new"
        )
    if about in ("gland", "absent"):
        return "part" if explains and current.about else "new"
    if current.about in ("node", "elsewhere"):
        return "new" if before.kind in SEPARATORS and kinds & {"a", "the", "label"} else "part"
    if not current.about:
        refers = kind_at(current.tokens, 0) in ("it", "the") and not current.stated("side", "pole")
        return "same" if explains or (copula and refers) else "new"
    if current.about in ("gland", "absent"):
        return "new"
    if subject[-1].kind == "label":
        return (
            "aside"
            if before.kind in ("at", "compared")
            else "new"
            if current.named("label") or before.kind in SEPARATORS
            else "same"
        )
    picks = [token.name for token in subject if token.kind == "pick"]
    if current.about == "group":
        return "new" if about == "nodule" and (picks or not explains) or before.kind in SEPARATORS else "same"
    if explains or (before.kind == "of" and not current.named(*HEADS)):
        return "same"
    if about == "group":
        return "aside" if before.kind in ("at", "of") else "new"
    if before.kind in ("at", "of", "to", "compared") and definite:
        return "aside"
    differs = _repeats(current.tokens, subject)
    if (
        not current.named(*HEADS)
        and before.kind != "and"
        and not (picks and kinds & {"the", "a"} and before.kind == ",")
    ):
        return "same" if not differs or current.named("label", "row") else "new"
    if (
        differs
        or picks
        or before.kind in ("and", "but", "with", "near")
        or ("a" in kinds and current.sizes() and not copula and subject[-1].kind != "cyst")
    ):
        return "new"
    return "same" if copula or "size" not in kinds or not current.sizes() else "new"


def _opens_with_place(tokens: list[Token]) -> bool:
    """ "..., and in the left lobe is": what follows is a new thing."""
    for token, following in reversed(list(pairwise([Token("and", 0, 0), *tokens[-_REACH:]]))):
        if token.kind in ("and", "but"):
            return following.kind in ("at", "near")
    return False


def _repeats(tokens: list[Token], subject: list[Token]) -> bool:
    """Whether the subject brings a second size or another side."""
    sides = {token.value for token in tokens if token.states("side")}
    sized = any(token.kind == "size" and not token.earlier for token in tokens)
    return any(
        (t.kind == "size" and sized and not t.earlier)
        or (t.states("side") and bool(sides) and t.value not in sides)
        for t in subject
    )


def _trailing_place(tokens: list[Token], place: int) -> list[Token]:
    """The "in the left lobe" after a noun."""
    end = place
    while end < place + 8 and (
        kind_at(tokens, end) in ("at", "the", "of", "lobe", "pole")
        or token_at(tokens, end).states("side", "pole")
    ):
        end += 1
    return tokens[place:end]


def _set_aside(tokens: list[Token]) -> None:
    if any(token.kind in ("size", "pick", "label") or token.states("side", "pole") for token in tokens):
        for token in tokens:
            token.kind, token.name = "word", ""


def _cut(current: Clause, subject: list[Token], trailing: list[Token]) -> int:
    """How many of the clause's tokens stay with it, when a new subject follows them."""
    tokens = current.tokens
    determined = subject[0].kind in _DETERMINERS | {"no", "pick", "label"}
    if not current.about:
        content = [t for t in tokens if t.kind in ("size", "aspect", "normal") or t.states(*LOOKS)]
        opening = next((t for t in tokens if t.kind not in ("the", "word")), subject[0])
        lobe = opening.states("side") or opening.kind == "lobe"
        if (
            not content
            or not determined
            or not (lobe or any(t.kind in SEPARATORS or t.kind == "it" for t in tokens))
        ):
            return 0
        if subject[0].kind == "the" and kind_at(tokens, len(tokens) - 1) in ("at", "of"):
            return 0
    floor = max(len(tokens) - _REACH, 0)
    if current.subject and current.subject[-1] in tokens[floor:]:
        floor = tokens.index(current.subject[-1], floor) + 1
    breaks = [at for at in range(floor, len(tokens)) if tokens[at].kind in SEPARATORS]
    for at in breaks:
        rest = tokens[at + 1 :]
        only_place = all(t.kind in _PLACE or t.states("side", "pole") or t.kind == "with" for t in rest)
        if tokens[at].kind != "," and only_place:
            return at
        leads = rest[1:2] if kind_at(rest, 0) in ("at", "the") else []
        if (only_place or not determined) and _repeats(
            tokens[:at], rest[:1] + leads + rest[2:3] * bool(leads)
        ):
            return at
    last = tokens[breaks[-1] + 1 :] if breaks else []
    if breaks and not any(t.kind == "size" or t.states(*LOOKS) for t in last):
        return breaks[-1]
    return len(tokens)


def _members(clause: Clause) -> list[Clause]:
    """Share out "two nodules, 12 mm on the right and 8 mm on the left" among its nodules."""
    sizes = clause.sizes()
    if clause.about not in ("group", "nodule") or len(sizes) < 2:
        return [clause]
    tokens = clause.tokens
    places = [at for at, token in enumerate(tokens) if token in sizes[:12]]
    if clause.about == "nodule":  # "a 12 mm nodule on the right and an 8 mm on the left"
        last = places[-1]
        if kind_at(tokens, last - 1) == "a" and kind_at(tokens, last - 2) == "and":
            return [
                Clause("nodule", tokens[: last - 2], clause.subject),
                Clause("nodule", tokens[last - 1 :], tokens[last - 1 : last + 1]),
            ]
        return [clause]
    if any(kind_at(tokens, at + 1) == "axis" for at in places):
        return [clause]
    members = [Clause("nodule", [size], [Token("a", size.start, size.start)]) for size in sizes[:12]]
    shared = [token for token in tokens if token.kind != "size"]
    if clause.has("respectively") or all(
        b - a <= 3 and not tokens[a + 1].states("side") and not tokens[b - 1].states("side", "pole")
        for a, b in pairwise(places)
    ):
        columns = [clause.stated(name) for name in ("side", "pole", *LOOKS)]
        columns += [
            [t for t in tokens if t.kind == "size" and t.earlier],
            [t for t in tokens if t.kind == "level"],
        ]
        for column in columns:
            if len(column) == len(members) and (
                clause.has("respectively") or column[0].name in ("side", "pole")
            ):
                for member, token in zip(members, column, strict=True):
                    member.tokens.append(token)
                    shared = [other for other in shared if other is not token]
        return [Clause("group", shared, clause.subject), *members]
    head = next((at for at, t in enumerate(tokens) if t is clause.subject[-1]), -1)
    first = next(
        (at for at in range(head + 1, places[0]) if tokens[at].kind in (":", ",", "(")), places[0] - 1
    )
    cuts = [first + 1]
    for a, b in pairwise(places[:12]):
        links = [at for at in range(a + 1, b) if tokens[at].kind in ("and", "but")]
        links = links or [at for at in range(a + 1, b) if tokens[at].kind == ","]
        cuts.append(links[-1] + 1 if links else b)
    for member, start, end in zip(members, cuts, [*cuts[1:], len(tokens)], strict=True):
        member.tokens = tokens[start:end]
    return [Clause("group", tokens[: cuts[0]], clause.subject), *members]
