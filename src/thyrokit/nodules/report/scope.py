"""Mark what a sentence denies, doubts, or says of an earlier study."""

from thyrokit.nodules.report.senses import HEADS
from thyrokit.nodules.report.tokens import LOOKS, Token, kind_at, token_at

_NOUNS = HEADS | {"aspect", "node", "elsewhere"}
_CONTENT = _NOUNS | {"finding", "level", "suspicious"}
_FILLERS = {"word", "slight", "eccentric", "pick", "detail", "changed", "normal", "several", "maybe", "gland"}
_NOUN_FINDINGS = {"extrathyroidal_extension", "comet_tail", "macrocalcification", "punctate", "yes"}
_REASSURING = {"smooth", "wider_than_tall", "isoechoic", "hyperechoic", "spongiform", "none", "avascular"}
_REACH = 14


def mark_scopes(tokens: list[Token]) -> None:
    _drop_unticked(tokens)
    for place, token in enumerate(tokens):
        if token.kind in ("no", "not", "absent") or (token.kind == "pick" and token.name == "none"):
            for denied in _denied_by(tokens, place):
                denied.denied = True
                if denied.kind in ("finding", "aspect"):
                    denied.start, denied.end = min(denied.start, token.start), max(denied.end, token.end)
        elif token.kind == "maybe":
            for doubted in _doubted_by(tokens, place):
                doubted.hedged = True
        elif token.text in ("versus", "vs") and kind_at(tokens, place + 1) in ("finding", "cyst"):
            for doubted in _item_before(tokens, place) + _item_after(tokens, place + 1)[0]:
                doubted.hedged = True
        elif token.kind == "finding" and token.name in LOOKS and kind_at(tokens, place + 1) == ":":
            if place + 2 == len(tokens) or tokens[place + 2].text == "0":  # a field left empty
                token.kind = "word"
    _mark_earlier(tokens)
    _mark_limits(tokens)


def _drop_unticked(tokens: list[Token]) -> None:
    ticked = True
    for token in tokens:
        if token.kind in ("ticked", "unticked"):
            ticked = token.kind == "ticked"
        elif not ticked:
            token.kind, token.name = "word", ""


def _denied_by(tokens: list[Token], place: int) -> list[Token]:
    cue, before = tokens[place], kind_at(tokens, place - 1)
    if cue.text == "non":
        return tokens[place + 1 : place + 2]
    following, end = _item_after(tokens, place + 1, verbs=cue.kind != "absent" and cue.kind != "no")
    answers = before in (":", "is", "was") or token_at(tokens, place - 1).text == "?"
    if (
        following
        and kind_at(tokens, end) != ":"
        and not (cue.kind == "absent" and (answers or before in _CONTENT))
    ):
        return _list_after(tokens, following, end)
    if cue.kind == "absent" or (cue.text == "no" and (answers or kind_at(tokens, place + 1) in ("", ","))):
        return _list_before(tokens, place)
    return following


def _doubted_by(tokens: list[Token], place: int) -> list[Token]:
    cue = tokens[place]
    if cue.text == "?" and kind_at(tokens, place + 1) in ("yes", "no", "absent", ":"):
        return []
    following, end = _item_after(tokens, place + 1, verbs=True)
    if following and not cue.text.endswith(("excluded", "ruled out")):
        if following[-1].kind in ("nodule", "nodules"):
            return following[-1:]  # the nodule is in doubt, not its looks
        return following + (_item_after(tokens, end + 1)[0] if kind_at(tokens, end) == "or" else [])
    backward = cue.text.endswith(("excluded", "ruled out", "?")) or kind_at(tokens, place - 1) in (
        ":",
        "is",
        "(",
    )
    return _item_before(tokens, place) if backward or place + 1 == len(tokens) else []


def _item_after(tokens: list[Token], place: int, verbs: bool = False) -> tuple[list[Token], int]:
    """The thing named from here on, such as "definite coarse calcification", and where it ends."""
    item: list[Token] = []
    at = place
    for at in range(place, place + _REACH):
        token, after = token_at(tokens, at), token_at(tokens, at + 1)
        if token.kind in _CONTENT and not (token.name in ("side", "pole") and after.kind in ("", ",")):
            if item and _is_whole(item[-1], token):
                break
            item.append(token)
        elif token.kind in ("size", "lobe") or token.kind in _FILLERS:
            continue
        elif item or token.kind not in (
            "a",
            "of",
            "such_as",
            "yes",
            *(("is", "with", "to") if verbs else ()),
        ):
            break
    return (item, at) if any(t.name not in ("side", "pole") for t in item) else ([], place)


def _is_whole(last: Token, following: Token) -> bool:
    """Whether an item ends at `last`, as in the unpunctuated "no calcification smooth margins"."""
    if following.kind == "aspect":
        return last.kind in _NOUNS and last.name != following.name
    if following.kind in _NOUNS or last.kind == "suspicious":
        return False
    return last.kind in _NOUNS or last.value in _NOUN_FINDINGS or last.name == "shape"


def _list_after(tokens: list[Token], first: list[Token], place: int) -> list[Token]:
    """A denial covers "a, b or c", but in "no a, b, c" only the first, unless they are then "seen"."""
    covered, waiting, examples = list(first), [], False
    for _ in range(_REACH):
        links = set()
        while kind_at(tokens, place) in (",", "or", "and", "such_as") or (
            kind_at(tokens, place) in ("(", ":") and covered[-1].kind == "suspicious"
        ):
            links.add(tokens[place].kind)
            place += 1
        item, place = _item_after(tokens, place) if links else ([], place)
        if not item or kind_at(tokens, place) == ":":
            break
        if not links & {"or", "such_as"} and any(token.value in _REASSURING for token in item):
            break
        waiting += item
        examples |= bool(links & {"such_as", "(", ":"})
        adjective = covered[-1].kind == "finding" and item[-1].kind in HEADS and "and" not in links
        alike = all(
            t.name in ("foci", "vascularity", "halo") or t.value == "extrathyroidal_extension"
            for t in waiting
        )
        closes = kind_at(tokens, place) in ("is", "was", "yes")
        if (
            "or" in links
            or examples
            or adjective
            or (alike and closes and links == {","})
            or (alike and links == {"and"} and not closes)
        ):
            covered, waiting = covered + waiting, []
        elif "and" in links:
            break
    return covered


def _item_before(tokens: list[Token], place: int) -> list[Token]:
    return _span_before(tokens, place)[0]


def _span_before(tokens: list[Token], place: int) -> tuple[list[Token], int]:
    item: list[Token] = []
    at = place
    for at in range(place - 1, place - _REACH, -1):
        token = token_at(tokens, at)
        if token.kind in _CONTENT and token.name not in ("side", "pole"):
            if item and not (item[-1].kind in _NOUNS and token.kind != "aspect"):
                break
            if item and item[-1].kind == "aspect" and token.name != item[-1].name:
                break
            item.append(token)
        elif token.kind not in _FILLERS and (item or token.kind not in (":", "is", "was", "(", ")")):
            break
    return item, at


def _list_before(tokens: list[Token], place: int) -> list[Token]:
    """ "Microcalcifications and extrathyroidal extension are absent", "Echogenic foci: none"."""
    covered, at = _span_before(tokens, place)
    plural = token_at(tokens, place - 1).text in ("are", "were")
    links = ("or", "and") if plural else ("or",)
    for _ in range(_REACH):
        if kind_at(tokens, at) not in links:
            break
        item, at = _span_before(tokens, at)
        if not item or any(token.value in _REASSURING or token.kind in HEADS for token in item):
            break
        if kind_at(tokens, at) in ("is", "with"):
            break
        covered += item
        links = (*links, ",")
    return covered


def _mark_earlier(tokens: list[Token]) -> None:
    sizes = sum(token.kind == "size" for token in tokens)
    has_now = any(token.kind == "now" for token in tokens)
    until = 0
    for place, token in enumerate(tokens):
        if place < until:
            continue
        if token.kind == "earlier":
            until = _reach_of_earlier(tokens, place, has_now)
            for earlier in tokens[place:until]:
                earlier.earlier = True
            if not any(
                t.kind in ("size", "finding", "level") and t.name not in ("side", "pole")
                for t in tokens[place:until]
            ):
                _look_back(tokens, place)
        elif token.kind == "was" and has_now:
            until = _reach_of_earlier(tokens, place, has_now)
            if kind_at(tokens, until) == "now":
                for earlier in tokens[place:until]:
                    earlier.earlier = True
        elif token.kind == "compared" or (token.text in ("was", "were") and sizes > 1):
            past = token.kind == "was" and kind_at(tokens, place - 1) not in ("(", ",", "it", ":")
            if not past:
                _mark_compared(tokens, place)
        elif token.kind == "to" and kind_at(tokens, place - 1) == "size" == kind_at(tokens, place + 1):
            tokens[place - 1].earlier |= token.text != "to"  # an arrow
    if tokens and tokens[0].text in ("was", "were") and sizes == 1:
        _mark_compared(tokens, 0)


def _reach_of_earlier(tokens: list[Token], place: int, has_now: bool) -> int:
    """Where "previously" stops applying."""
    opens = place == 0 or (
        place <= 2 and tokens[0].kind in ("it", "the") and kind_at(tokens, place + 1) != "size"
    )
    seen = measured = False
    depth = 0
    for at in range(place + 1, len(tokens)):
        token = tokens[at]
        depth += (token.kind == "(") - (token.kind == ")")
        if token.kind == "now" or depth < 0:
            return at
        if token.text in ("measures", "is", "remains", "has", "shows") and tokens[place].text not in (
            "prior size",
        ):
            return at
        if not opens and depth == 0:
            if token.kind in (",", "but") and not (has_now and seen and not measured):
                if seen or kind_at(tokens, at + 1) not in ("it", "was"):
                    return at
            if measured and token.kind in ("and", "with", "a", "finding", "nodule"):
                return at
        seen |= token.kind in ("size", "finding", "level")
        measured |= token.kind == "size"
    return len(tokens)


def _look_back(tokens: list[Token], place: int) -> None:
    """ "9 mm on the prior study". But "12 mm, as on the prior study" is today's size."""
    at = place - 1
    while at > place - 4 and (kind_at(tokens, at) in ("(", "yes") or token_at(tokens, at).text == "measured"):
        at -= 1
    if kind_at(tokens, at) in ("size", "level") or token_at(tokens, at).states(*LOOKS):
        tokens[at].earlier = True


def _mark_compared(tokens: list[Token], place: int) -> None:
    """ "up from 9 mm", "compared with 9 mm": the next size or level, if nothing else comes first."""
    if tokens[place].text == "from" and kind_at(tokens, place - 1) in ("size", "up_to"):
        return
    for at in range(place + 1, min(place + 8, len(tokens))):
        token = tokens[at]
        if token.kind in ("size", "level"):
            describes = kind_at(tokens, at + 1) in HEADS | {"finding"} and tokens[place].text != "from"
            token.earlier = not describes or kind_at(tokens, place - 1) in ("(", ",")
            return
        if token.kind not in (
            "word",
            "date",
            "number",
            ":",
            "(",
            ")",
            "of",
            "field",
            "unit",
            "was",
            "at",
            "a",
            "the",
            "axis",
            "earlier",
        ):
            break
    if tokens[place].text in ("prior", "previous") and kind_at(tokens, place + 1) in (")", ""):
        _look_back(tokens, place)


def _mark_limits(tokens: list[Token]) -> None:
    """Sizes that measure no nodule: limits, distances and amounts of growth."""
    for place, token in enumerate(tokens):
        if token.kind != "size":
            continue
        before, after = token_at(tokens, place - 1), token_at(tokens, place + 1)
        by = before.text in ("by", "of") and kind_at(tokens, place - 2) == "changed"
        single = len(token.value.numbers) == 1
        limited = before.kind == "limit" or (single and (after.kind == "limit_after" or after.text == "from"))
        if after.text == "from" and kind_at(tokens, place + 2) == "size":
            limited = False
        if after.text.startswith("from the") and single and "the" == after.text.split()[-1]:
            limited = True
        if (
            limited
            or by
            or (single and after.text in ("increase", "decrease", "growth", "larger", "smaller"))
        ):
            token.kind = "bound"
        elif (after.text in ("-", "to") and kind_at(tokens, place + 2) == "size") and not token.earlier:
            if single and len(tokens[place + 2].value.numbers) == 1:  # a range: only its top can be a size
                token.kind = "bound"
                after.kind = "up_to"
            elif after.text == "to":
                token.earlier = True
