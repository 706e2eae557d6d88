"""Mark what a sentence denies, doubts or only supposes."""

from thyrokit.nodules.report.tokens import HEADS, LOOKS, Token, kind_at, token_at

_NOUNS = HEADS | {"aspect", "node", "elsewhere", "pseudo"}
_CONTENT = _NOUNS | {"finding", "level", "suspicious"}
_FILLERS = {
    "word",
    "slight",
    "eccentric",
    "pick",
    "detail",
    "changed",
    "normal",
    "several",
    "maybe",
    "gland",
    "advice",
}
_NOUN_FINDINGS = {"extrathyroidal_extension", "comet_tail", "macrocalcification", "punctate", "yes"}
_REASSURING = {"smooth", "wider_than_tall", "isoechoic", "hyperechoic", "spongiform", "none", "avascular"}
_BEFORE_A_VERDICT = {":", "is", "was", "(", ")", "with", "earlier", "known", "now", "yes"}
_REACH = 14


def mark_scopes(tokens: list[Token]) -> None:
    _drop_unticked(tokens)
    _drop_conditions(tokens)
    for place, token in enumerate(tokens):
        if (
            token.text == "none"
            and place == 0
            and len(tokens) > 2
            and tokens[1].kind in ("is", "with", "word")
        ):
            token.kind, token.name = "pick", "none"
        if token.text == "neither" and kind_at(tokens, place - 1) in ("is", "was", "with"):
            token.kind, token.name = "not", ""
        if token.kind in ("no", "not", "absent") or (token.kind == "pick" and token.name == "none"):
            for denied in _denied_by(tokens, place):
                denied.denied = True
                if denied.kind in ("finding", "aspect"):
                    denied.start, denied.end = min(denied.start, token.start), max(denied.end, token.end)
        elif token.kind == "gone":  # "the microcalcifications are no longer seen"
            for gone in (item := _item_before(tokens, place)):
                gone.denied = item[0].kind == "aspect" or item[0].name == "foci"
        elif token.kind == "maybe":
            for doubted in _doubted_by(tokens, place):
                doubted.hedged = True
        elif token.text in ("versus", "vs") and kind_at(tokens, place + 1) in ("finding", "cyst"):
            for doubted in _item_before(tokens, place) + _item_after(tokens, place + 1)[0]:
                doubted.hedged = True
        elif token.kind == "finding" and token.name in LOOKS and kind_at(tokens, place + 1) == ":":
            answer = token_at(tokens, place + 2)
            if (answer.text in ("", "0") and answer.kind != "size") or answer.states(
                token.name
            ):  # only a field's name
                token.kind = "word"


def _drop_unticked(tokens: list[Token]) -> None:
    ticked = True
    for token in tokens:
        if token.kind in ("ticked", "unticked"):
            ticked = token.kind == "ticked"
        elif not ticked:
            token.kind, token.name = "word", ""


def _drop_conditions(tokens: list[Token]) -> None:
    """Nothing after "if" is a finding."""
    supposed = False
    for place, token in enumerate(tokens):
        if token.text == "should be" and kind_at(tokens, place + 1) not in ("size", "finding", "level"):
            token.kind = "if"
        supposed = token.kind == "if" or (supposed and token.kind != ")")
        if supposed and token.kind not in ("if", "advice"):
            token.kind, token.name = ("bound" if token.kind == "size" else "word"), ""


def _denied_by(tokens: list[Token], place: int) -> list[Token]:
    cue, before = tokens[place], kind_at(tokens, place - 1)
    if cue.text == "non":
        return tokens[place + 1 : place + 2]
    if cue.kind == "pick":  # "neither of the nodules has ..."
        verb = (at for at in range(place, min(place + 6, len(tokens))) if tokens[at].kind in ("is", "with"))
        place = next(verb, place)
    following, end = _item_after(tokens, place + 1, verbs=cue.kind in ("not", "pick"))
    answers = before in (":", "is", "was")
    if (
        following
        and kind_at(tokens, end) != ":"
        and not (cue.kind == "absent" and (answers or before in _CONTENT))
    ):
        return _list_after(tokens, following, end)
    if cue.kind == "absent" or (cue.text == "no" and (answers or kind_at(tokens, place + 1) in ("", ","))):
        return _list_before(tokens, place)
    # The list may open with a word that means nothing here: "no halo effect or microcalcification".
    return (
        _list_after(tokens, [], end) if cue.kind == "no" and not following and end > place + 1 else following
    )


def _doubted_by(tokens: list[Token], place: int) -> list[Token]:
    cue = tokens[place]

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
    return (item if any(t.name not in ("side", "pole") for t in item) else []), at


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
        place = _past_complement(tokens, place)
        while kind_at(tokens, place) in (",", "or", "and", "such_as") or (
            kind_at(tokens, place) in ("(", ":") and kind_at(covered, len(covered) - 1) == "suspicious"
        ):
            links.add(tokens[place].kind)
            place += 1
        start = place
        item, place = _item_after(tokens, place) if links else ([], place)
        if place == start or kind_at(tokens, place) == ":":
            break
        if not links & {"or", "such_as"} and any(token.value in _REASSURING for token in item):
            break
        waiting += item
        examples |= bool(links & {"such_as", "(", ":"})
        adjective = (
            kind_at(covered, len(covered) - 1) == "finding" and covered[-1].value not in _NOUN_FINDINGS
        )
        adjective &= kind_at(item, len(item) - 1) in HEADS and "and" not in links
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


def _past_complement(tokens: list[Token], place: int) -> int:
    """Steps over the "of the capsule" of "no breach of the capsule or calcification"."""
    for at in range(place, place + 6):
        if kind_at(tokens, at) == "or":
            return at
        if kind_at(tokens, at) not in ("of", "at", "the", "word", "gland", "it", "aspect", "yes", "is"):
            break
    return place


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
        elif token.kind not in _FILLERS and (item or token.kind not in _BEFORE_A_VERDICT):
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
