"""Settle the words whose meaning depends on their neighbours: "coarse", "peripheral", "irregular"."""

from thyrokit.nodules.report.tokens import LOOKS, Token, kind_at, token_at

HEADS = {"nodule", "nodules", "cyst", "cysts", "area"}
_REACH = 8  # tokens between a word and the noun it describes
_CAN_BE_UNDETERMINED = ("composition", "echogenicity", "margin")
_ADJECTIVES = {"qualifier", "slight", "eccentric", "suspicious"}


def settle_senses(tokens: list[Token]) -> list[Token]:
    """Each word that describes a noun becomes a finding, or a "detail" of something inside the nodule."""
    _settle_places(tokens)
    for place, token in enumerate(tokens):
        if token.senses.get("composition") == "undetermined":
            _settle_undetermined(tokens, place)
        elif token.senses:
            _settle_qualifier(tokens, place)
    for place, token in enumerate(tokens):
        if token.kind == "mural":
            token.kind, token.name, token.value = "aspect", "part", "solid"
        if token.kind == "aspect" and token.name in ("part", "halo", "foci"):
            _settle_detail(tokens, place)
        elif token.kind == "area" and _inside(tokens, place):
            token.kind, token.name = "aspect", "part"
            _settle_detail(tokens, place)
    return tokens


def _settle_places(tokens: list[Token]) -> None:
    for place, token in enumerate(tokens):
        before, after = token_at(tokens, place - 1), token_at(tokens, place + 1)
        if token.name == "part" and (before.name == "pole" or token.text.startswith("change")):
            if before.name != "composition":  # "lower part", "no change"
                token.kind, token.name = "word", ""
        elif token.kind == "pick" and token.text == "third" and before.name == "pole":
            token.kind, token.name = "pole", ""
        elif token.name == "pole" and after.name in ("margin", "halo"):
            token.kind, token.name = "word", ""
        elif token.name == "side" and len(token.text) == 1 and "x" in (before.text, after.text):
            token.kind, token.name = "word", ""
        elif token.kind == "count" and token.text.isdecimal():
            following = [t.kind for t in tokens[place + 1 : place + _REACH]]
            if before.kind == ":" or after.kind == "points" or not {"nodules", "cysts"} & set(following):
                token.kind = "number"


def _noun_after(tokens: list[Token], place: int) -> Token | None:
    """The noun of "coarse and punctate calcifications"."""
    for at in range(place + 1, min(place + _REACH, len(tokens))):
        token, following = tokens[at], token_at(tokens, at + 1)
        if token.kind == "aspect" and not (token.senses and following.kind in ("aspect", "or", "and")):
            return token if following.kind != ":" or at == place + 1 else None
        if token.kind == "finding" and token.name == "foci" and not token.senses:
            return (
                token if tokens[at - 1].kind in ("and", "or") or token.value == "rim_calcification" else None
            )
        joins = token.kind in ("and", "or", ",") and (following.senses or following.name == "foci")
        if not (
            token.senses
            or joins
            or token.kind in ("word", "slight", "(", ")", "size")
            or token.text == "echogenic"
        ):
            return None
    return None


def _noun_before(tokens: list[Token], place: int) -> Token | None:
    """The noun of "Calcification: coarse", "the margins are mostly regular" or "margins regular"."""
    linked = False
    for at in range(place - 1, max(place - 2 * _REACH, -1), -1):
        token = tokens[at]
        linked |= token.kind in (":", "is", "was", "(", "ticked", "unticked")
        if token.kind == "aspect" and not (token.senses and kind_at(tokens, at - 1) == ":"):
            return token if linked or at == place - 1 else None
        if token.kind in HEADS or token.kind in ("with", "at"):
            return None
    return None


def _settle_qualifier(tokens: list[Token], place: int) -> None:
    token = tokens[place]
    after = _noun_after(tokens, place)
    noun = after if after and after.name in token.senses else _noun_before(tokens, place)
    if after and after is not noun and after is tokens[place + 1] and after.kind == "aspect":
        noun = None
    if noun is None or noun.name not in token.senses:
        token.kind = "word" if token.kind == "qualifier" else token.kind
        return
    value = token.senses[noun.name]
    if value == "punctate?":  # "tiny calcifications", but not "tiny foci with comet tails"
        value = "punctate" if "calc" in noun.text and noun.kind == "aspect" else "other"
    if value == "other":
        token.kind, token.name = "word", ""
        noun.value = noun.value or "narrowed"
        return
    token.kind, token.name, token.value = "finding", noun.name, value
    if noun.kind == "aspect":
        noun.value = "described"
        if noun is token_at(tokens, place + 1):
            token.end = noun.end


def _settle_undetermined(tokens: list[Token], place: int) -> None:
    """ "Composition and echogenicity cannot be determined", "shadowing obscures the margins"."""
    token = tokens[place]
    token.kind = "word"
    for step in (-1, 1):
        nouns = []
        for at in range(place + step, place + step * 2 * _REACH, step):
            other = token_at(tokens, at)
            if other.kind == "aspect" and other.name in LOOKS[:4]:
                nouns.append(other)
                if kind_at(tokens, at + 1) == ":":
                    break
            elif other.kind == "," and nouns and kind_at(tokens, at + step) == "aspect":
                continue
            elif other.kind not in ("word", "qualifier", "is", "was", "and", "or", "the", "it", ":", "of"):
                break
            elif other.kind == ":" and (step == 1 or nouns):
                break
        for noun in nouns:
            if noun.name in _CAN_BE_UNDETERMINED and noun.value is None:
                noun.kind, noun.value = "finding", "undetermined"
                noun.start, noun.end = min(noun.start, token.start), max(noun.end, token.end)
        if nouns:
            return


def _inside(tokens: list[Token], place: int) -> bool:
    """Whether an "area" or "focus" lies in a nodule: "with a central cystic area"."""
    kinds = [token.kind for token in tokens[max(place - 3 * _REACH, 0) : place]]
    if "with" not in kinds:
        return False
    return bool((HEADS | {"it", "label"}) & set(kinds[: len(kinds) - kinds[::-1].index("with")]))


def _settle_detail(tokens: list[Token], place: int) -> None:
    """In "hypoechoic halo" or "6 mm cystic component", the words describe that thing and not the nodule."""
    noun = tokens[place]
    if kind_at(tokens, place + 1) == ":" and noun.name != "part":
        return
    words = []
    for at in range(place - 1, max(place - _REACH, -1), -1):
        token = tokens[at]
        if token.states("composition", "echogenicity", "margin") or token.kind == "size":
            if token.value == "undetermined" or (noun.name == "foci" and not _describes_foci(token, words)):
                break
            if token.name == "composition" and (
                noun.name != "part" or token.value not in ("solid", "cystic")
            ):
                break
            words.append(token)
        elif token.kind not in _ADJECTIVES | {"word"} and not token.states("foci"):
            break
    if noun.name == "part":
        words += _said_of(tokens, place)
        made_of = [word.value for word in words if word.name == "composition"]
        noun.value = noun.value or (made_of[0] if made_of else None)
        if noun.value is None and any(word.value == "anechoic" for word in words):
            noun.value = "cystic"
        near = [token.kind for token in tokens[max(place - 4, 0) : place + 4]]
        noun.unsure = "slight" in near[: min(place, 4)]
        if noun.value == "solid" and "eccentric" in near:
            eccentric = tokens[max(place - 4, 0) + near.index("eccentric")]
            eccentric.kind, eccentric.name, eccentric.value = "finding", "eccentric_solid_part", "yes"
        if words:
            noun.start = min(noun.start, *(word.start for word in words))
    for word in words:
        # The guidelines judge echogenicity by the solid part.
        if not (word.name == "echogenicity" and noun.name == "part" and noun.value == "solid"):
            word.kind = "detail"


def _describes_foci(token: Token, nearer: list[Token]) -> bool:
    return not nearer and (token.kind == "size" or token.value in ("hyperechoic", "irregular"))


def _said_of(tokens: list[Token], place: int) -> list[Token]:
    """The "anechoic" of "the cystic part is anechoic"."""
    if kind_at(tokens, place + 1) != "is":
        return []
    return [token for token in tokens[place + 2 : place + 4] if token.states("echogenicity")]
