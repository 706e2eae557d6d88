"""Follow a report from clause to clause, deciding which nodule each one speaks of."""

from dataclasses import dataclass, field, replace
from typing import Any

from thyrokit.errors import InputError
from thyrokit.nodules.report.clauses import Clause, clauses
from thyrokit.nodules.report.layout import Sentence
from thyrokit.nodules.report.senses import HEADS
from thyrokit.nodules.report.statements import statements
from thyrokit.nodules.report.tokens import LOOKS, Token, kind_at

MOST_NODULES = 100
_SUSPICIOUS = {"hypoechoic", "very_hypoechoic", "taller_than_wide", "irregular", "lobulated", "punctate"}
_ORDER = {"first": 0, "second": 1, "third": 2, "fourth": 3}


@dataclass(eq=False)
class Draft:
    """All that has been said of one nodule, or of a group."""

    said: dict[str, list[Token]] = field(default_factory=dict)
    label: Token | None = None
    notes: list[str] = field(default_factory=list)
    named: bool = False  # a noun has called it a nodule
    gone: bool = False  # it proved to be no current thyroid nodule

    def add(self, said: list[Token]) -> None:
        for token in said:
            known = self.said.setdefault(token.name, [])
            if len(known) < 50:
                known.append(token)

    def values(self, name: str) -> set[Any]:
        found = [token for token in self.said.get(name, []) if not token.denied and token.kind != "part"]
        top = max((token.rank for token in found), default=0)
        return {token.value for token in found if token.rank == top}

    def diameters(self, name: str = "size_mm") -> set[float]:
        return {mm for size in self.values(name) for mm in size.mm}

    def is_bare(self) -> bool:
        return not any(self.values(name) for name in ("size_mm", *LOOKS))


@dataclass
class Group:
    """Nodules first named together, as in "two solid nodules". What is said of all holds for each."""

    shared: list[Token]
    count: int | None
    members: list[Draft] = field(default_factory=list)


class Linker:
    def __init__(self) -> None:
        self.drafts: list[Draft] = []
        self.current: list[Draft] = []  # what "it" would mean
        self.group: Group | None = None
        self.side: Token | None = None  # the lobe under discussion
        self.lobes_listed = 0  # lobes measured one after another, which sets no side for what follows
        self.sentence = Sentence([])
        self.opening = False

    @property
    def summing_up(self) -> bool:
        return self.sentence.section != "findings"

    def read(self, sentence: Sentence) -> list[Clause]:
        self.sentence = sentence
        if sentence.opens_section and sentence.section != "advice":
            self.current, self.group = [], None
            self.side = self.side if sentence.section == "findings" and self.lobes_listed < 2 else None
        if sentence.item and self.summing_up:
            self.current = []
        found = clauses(sentence.tokens)
        if sentence.section in ("history", "legend") or _is_general(sentence):
            return []
        names_ata = any(token.kind == "ata" for token in sentence.tokens)
        for place, clause in enumerate(found):
            self.opening = place == 0
            mention = Draft(label=clause.named("label", "row"))
            mention.add(statements(clause, names_ata))
            self._read_clause(clause, mention)
        return found

    def _read_clause(self, clause: Clause, mention: Draft) -> None:
        if clause.about == "nodule":
            self._read_nodule(clause, mention)
        elif clause.about == "group":
            self._read_group(clause, mention)
        elif not clause.about:
            self._read_unnamed(clause, mention)
        elif clause.about == "absent" and clause.has("label"):
            self.current = []
        else:
            if (
                clause.about in ("node", "elsewhere")
                and not clause.subject
                and kind_at(clause.tokens, 0) in ("it", "the", "means", "maybe", "word", "normal")
            ):
                self._withdraw(
                    self.current
                    if clause.has("means", "maybe") or clause.tokens[0].text in ("it", "this")
                    else []
                )
            if clause.about in ("gland", "absent") and clause.stated("side"):
                self._enter_lobe(clause)
            if self.opening or clause.about == "gland" or clause.sizes():
                self.current = []
            if (
                clause.about in ("node", "elsewhere")
                and not clause.subject[-1:] == []
                and not clause.subject[-1].denied
            ):
                self.group = None
            self.off_thyroid = clause.about in ("node", "elsewhere") and not any(
                t.denied for t in clause.subject
            )
            return
        self.off_thyroid &= not clause.about and not clause.stated("side")

    off_thyroid = False  # the last thing named was a lymph node or the like

    def _withdraw(self, drafts: list[Draft]) -> None:
        for draft in drafts:
            draft.gone = True
        self.current = []

    def _enter_lobe(self, clause: Clause) -> None:
        sides = clause.stated("side")
        self.side = sides[0] if len({side.value for side in sides}) == 1 else None
        self.lobes_listed = self.lobes_listed + 1 if clause.sizes() else 0
        self.current, self.group = [], None

    # A clause that names one nodule

    def _read_nodule(self, clause: Clause, mention: Draft) -> None:
        _drop_lobe_size(clause, mention)
        pick = clause.named("pick")
        if self.off_thyroid and not (clause.named("nodule", "cyst", "label", "row") or clause.stated("pole")):
            return
        if (
            self.off_thyroid
            and clause.named("the")
            and not mention.said.get("side")
            and clause.subject[-1].text != "nodule"
        ):
            return
        if (
            clause.named(*HEADS)
            and clause.named(*HEADS).kind == "area"
            and not (mention.values("size_mm") and (clause.stated(*LOOKS)))
        ):  # type: ignore[union-attr]
            self.current = []
            return
        if self.side and not self.summing_up and self.lobes_listed < 2 and not clause.named("the"):
            mention.add([replace(self.side, rank=-1)])
        if mention.label and mention.label.name:
            mention.add([replace(mention.label, kind="finding", name="side", value=mention.label.name)])
        draft = self._find(clause, mention)
        if _is_gone(clause):
            self._withdraw([draft] if draft and not self.summing_up else [])
            return
        if draft is None:
            if not self._can_add(clause, mention):
                self.current = []
                return
            draft = self._add(clause, member=bool(pick or not clause.named(*HEADS, "label", "row")))
        _mark_old_size(clause, mention, draft)
        draft.named |= bool(clause.named(*HEADS))
        draft.label = draft.label or mention.label
        self._tell([draft], mention)

    def _find(self, clause: Clause, mention: Draft) -> Draft | None:
        """The nodule already met that this clause means."""
        pick, label = clause.named("pick"), mention.label
        live = [draft for draft in self.drafts if not draft.gone]
        if label and label.kind == "row":
            return None
        if label:
            same = [
                d for d in live if d.label and d.label.value == label.value and not _other_side(d, mention)
            ]
            if same and not self.summing_up and self.opening and not same[-1].is_bare():
                heading = len(clause.tokens) < 3 or (
                    mention.values("size_mm") and not _same_size(same[-1], mention)
                )
                return None if heading else same[-1]
            if same or not self.summing_up:
                return _best(same, mention) if len(same) > 1 else same[0] if same else None
            unlabelled = [draft for draft in live if not draft.label]
            return _best(unlabelled, mention, sure=True) or (
                live[label.value - 1]
                if unlabelled == live
                and 0 < label.value <= len(live)
                and _fit(live[label.value - 1], mention) >= 0
                else None
            )
        if self.summing_up:
            return self._find_summarised(clause, mention, live)
        waiting = self.current[0] if len(self.current) == 1 else None
        if (
            waiting
            and waiting.label
            and not waiting.named
            and waiting.is_bare()
            and not _other_side(waiting, mention)
        ):
            return waiting
        if pick and pick.name == "another":
            return None
        if self.group and (pick or clause.named("the")) and len(self.group.members) < (self.group.count or 1):
            if not any(_fit(member, mention) > 1 for member in self.group.members):
                return None
        if clause.named("the", "known"):
            return self._find_referent(mention, pick, live)
        if repeated := _best(live, mention, sure=True):
            if not (
                pick
                or self.sentence.item is not None
                or repeated in self.current
                or clause.has("similar", "same")
            ):
                return repeated
        bare = not (clause.named("a") or pick or self.sentence.item is not None)
        if (
            bare
            and waiting
            and _fit(waiting, mention) >= 0
            and not (mention.values("size_mm") and waiting.values("size_mm"))
        ):
            return (
                waiting
                if not mention.values("size_mm") or not clause.stated("side") or waiting.is_bare()
                else None
            )
        return None

    def _find_referent(self, mention: Draft, pick: Token | None, live: list[Draft]) -> Draft | None:
        """ "The nodule", "the left nodule", "the larger one"."""
        fitting = [draft for draft in live if _fit(draft, mention) >= 0]
        if pick and pick.name in _ORDER:
            members = self.group.members if self.group else live
            chosen = members[_ORDER[pick.name] :][:1]
            return chosen[0] if chosen and chosen[0] in fitting else None
        if pick and pick.name in ("largest", "smallest"):
            measured = [draft for draft in fitting if draft.diameters()]
            if measured and (len(live) > 1 or pick.name == "largest"):
                choose = max if pick.name == "largest" else min
                return choose(measured, key=lambda draft: max(draft.diameters()))
            return fitting[-1] if fitting and pick.name == "largest" and fitting[-1] in self.current else None
        top = max((_fit(draft, mention) for draft in fitting), default=0)
        best = [draft for draft in fitting if _fit(draft, mention) == top]
        placed = mention.values("side") or mention.values("pole") or mention.values("size_mm")
        if len(self.current) == 1 and (self.current[0] in best or not placed):
            return self.current[0]
        return best[-1] if best else None

    def _find_summarised(self, clause: Clause, mention: Draft, live: list[Draft]) -> Draft | None:
        pick = clause.named("pick")
        if found := _best(live, mention, sure=True):
            return found
        if (
            pick
            and pick.name in ("largest", "smallest")
            and (found := self._find_referent(mention, pick, live))
        ):
            return found
        if not mention.values("size_mm"):
            if clause.named("the") and len(self.current) == 1 and not mention.values("side"):
                return self.current[0]
            return _best(live, mention)
        if (pick and pick.name == "another") or (self.sentence.section == "addendum" and clause.named("a")):
            return None
        # Another size than any described: the same nodule, if only one lies there and it has not had its turn.
        there = [d for d in live if _fit(d, mention, by_size=False) >= 0 and d not in self.summarised]
        if self.sentence.section == "addendum":
            there = [d for d in live if _fit(d, mention, by_size=False) >= -1 and not _other_side(d, mention)]
            corrected = [d for d in there if d.diameters() & _denied_diameters(clause)]
            there = corrected or there
        return there[0] if len(there) == 1 else _best([d for d in there if not d.diameters()], mention)

    summarised: frozenset[Draft] = frozenset()

    def _can_add(self, clause: Clause, mention: Draft) -> bool:
        if self.summing_up and any(not draft.gone for draft in self.drafts):
            if self.sentence.section == "advice":
                return False
            sides = set().union(*(draft.values("side") for draft in self.drafts))
            elsewhere = bool(mention.values("side") and sides) and not mention.values("side") & sides
            if mention.values("size_mm"):
                pick = clause.named("pick")
                unplaced = any(
                    not d.gone and d not in self.summarised and _fit(d, mention, by_size=False) >= 0
                    for d in self.drafts
                )
                return (
                    not unplaced
                    or self.sentence.section == "addendum"
                    or bool(pick and pick.name == "another")
                )
            return elsewhere and not mention.is_bare()
        if any(draft.gone and _fit(draft, mention) > 1 for draft in self.drafts) and self.summing_up:
            return False
        if clause.has("if") and not mention.values("size_mm"):
            return False
        return bool(
            mention.label
            or clause.named("a", "pick")
            or not mention.is_bare()
            or mention.said.get("side")
            and not self.summing_up
        )

    def _add(self, clause: Clause, member: bool) -> Draft:
        if len(self.drafts) == MOST_NODULES:
            raise InputError(
                f"The report describes more than {MOST_NODULES} nodules. Give one report at a time."
            )
        draft = Draft()
        earlier = self.drafts[-1] if self.drafts else None
        if self.group and (member or len(self.group.members) < (self.group.count or 0)):
            self.group.members.append(draft)
            draft.add([replace(token, rank=-1) for token in self.group.shared])
        elif self.group and self.group.count is None:
            draft.add([replace(token, rank=-1) for token in self.group.shared if token.name == "side"])
        if clause.has("same") and earlier:
            draft.add([replace(t, rank=-1) for name in LOOKS for t in earlier.said.get(name, [])])
        elif clause.has("similar") and earlier and not clause.has("compared"):
            draft.notes.append("It is called similar to another nodule; only its own findings were read.")
        self.drafts.append(draft)
        self.lobes_listed = 0 if self.lobes_listed < 2 else self.lobes_listed
        return draft

    def _tell(self, drafts: list[Draft], mention: Draft) -> None:
        said = [token for tokens in mention.said.values() for token in tokens]
        if self.sentence.section == "addendum":
            said = [replace(token, rank=token.rank + 2) for token in said]
        for draft in drafts:
            draft.add([token for token in said if not (self.summing_up and token.name == "pole")])
        if self.summing_up:
            self.summarised |= set(drafts)
        self.current = drafts

    # A clause that names several

    def _read_group(self, clause: Clause, mention: Draft) -> None:
        _drop_lobe_size(clause, mention)
        if self.off_thyroid and not clause.named("nodules", "cysts"):
            return
        pick, count = clause.named("pick"), clause.named("count")
        shared = [t for name, said in mention.said.items() if "size" not in name for t in said]
        shared = [t for t in shared if t.name not in ("side", "pole") or len(mention.values(t.name)) == 1]
        if _is_gone(clause):
            self.current = []
        elif pick and pick.name in ("all", "none") and not clause.sizes():
            self._tell_all(pick, shared)
        elif clause.named("the") and self.group and self.group.members and not pick and not clause.sizes():
            self._tell_all(clause.subject[0], shared)
        elif pick and pick.name == "all" and self.group and self.group.count and not self.group.members:
            self.group.shared += shared
            self.current = [self._add(clause, member=True) for _ in range(self.group.count)]
            self._tell(self.current, mention)
        else:
            if (
                self.side
                and self.lobes_listed < 2
                and not clause.stated("side")
                and not self.summing_up
                and "bilateral" not in (t.text for t in clause.tokens)
            ):
                shared.append(self.side)
            self.group = Group(shared, int(count.name) if count else None)
            self.current = []
            self._read_largest(clause, mention)

    def _read_largest(self, clause: Clause, mention: Draft) -> None:
        """ "Several nodules of up to 18 mm" gives the largest one's size. Small, unsuspicious ones are background."""
        diameters = mention.diameters()
        if not diameters or (self.summing_up and self.drafts):
            return
        if self.group and self.group.count and any(token.text == "each" for token in clause.tokens):
            self._tell([self._add(clause, member=True) for _ in range(self.group.count)], mention)
        elif max(diameters) >= 10 or any(mention.values(name) & _SUSPICIOUS for name in LOOKS):
            draft = self._add(clause, member=True)
            draft.notes.append("Several nodules are described together; this is the largest of them.")
            draft.add(mention.said["size_mm"])
            self.current = [draft]

    def _tell_all(self, pick: Token, shared: list[Token]) -> None:
        """ "Both are solid", "neither has calcification"."""
        live = [draft for draft in self.drafts if not draft.gone]
        members = self.group.members if self.group and (self.group.members or not self.summing_up) else live
        if self.group and len(members) < (self.group.count or 1) and not self.summing_up:
            self.group.shared += shared
        if pick.text in ("both", "neither"):
            members = members[-2:] if len(members) > 1 or self.group else []
            members = members if not self.summing_up or len(live) == 2 else []
        elif self.summing_up:
            members = []
        for draft in members:
            draft.add(
                [
                    token
                    for token in shared
                    if token.name not in ("side", "pole") or not draft.values(token.name)
                ]
            )
        self.current = members

    # A clause that names none

    def _read_unnamed(self, clause: Clause, mention: Draft) -> None:
        first = next(
            (t for t in clause.tokens if t.kind not in ("the", "word", "at", "(", "but")), clause.tokens[0]
        )
        placed = first.states("side", "pole") or first.kind == "lobe"
        waiting = self.current[0] if len(self.current) == 1 else None
        sized = bool(mention.values("size_mm"))
        described = any(mention.values(name) for name in ("composition", "shape", "margin", "level"))
        described |= bool(
            mention.values("echogenicity")
            and sized
            and (clause.stated("pole") or self.sentence.item is not None)
        )
        expected = bool(self.group and len(self.group.members) < (self.group.count or MOST_NODULES) and sized)
        expected &= (
            not clause.has("lobe")
            or bool(clause.stated("pole"))
            or self.sentence.item is not None
            or described
        )
        if self.off_thyroid and not (placed and described):
            return
        if (
            placed
            and waiting
            and not waiting.named
            and waiting.is_bare()
            and not _other_side(waiting, mention)
        ):
            self._tell([waiting], mention)  # the second line of a numbered nodule
        elif placed and not (described or expected or (sized and clause.stated("pole"))):
            if (
                waiting
                and not self.sentence.opens_line
                and not sized
                and not clause.has("is", "was", "normal", "gone", ":")
                and not _other_side(waiting, mention)
            ):
                self._tell([waiting], mention)
            elif clause.stated("side") and not clause.stated("pole"):
                self._enter_lobe(clause)
        elif self._is_another(clause, mention, waiting) and (
            described or expected or placed or (sized and self.sentence.item)
        ):
            clause.about = "nodule"
            clause.subject = clause.subject or [Token("a", 0, 0)]
            self._read_nodule(clause, mention)
        elif (
            _is_gone(clause)
            and kind_at(clause.tokens, 0) in ("it", "the", "gone")
            and not clause.has("aspect", "lobe")
        ):
            self._withdraw(self.current)
        elif self.current:
            self._tell(self.current, mention)
        elif self.group and not self.group.members:
            self.group.shared += [t for name in LOOKS for t in mention.said.get(name, [])]
        elif len(live := [draft for draft in self.drafts if not draft.gone]) == 1:
            # With one nodule, a category or a correction can only be its own.
            names = ("level", "points", *(LOOKS if self.sentence.section == "addendum" else ()))
            self._tell(live, Draft({name: mention.said.get(name, []) for name in names}))
            self.current = []

    def _is_another(self, clause: Clause, mention: Draft, waiting: Draft | None) -> bool:
        """Whether shorthand with no noun, such as "L lower 8 mm solid", starts a nodule."""
        sized = bool(mention.values("size_mm"))
        if waiting is None:
            return sized or bool(clause.stated("side") and (not self.summing_up or mention.values("level")))
        if self.sentence.section == "addendum" and not clause.stated("side"):
            return False
        if _other_side(waiting, mention) and (sized or kind_at(clause.tokens, 0) in ("finding", "field")):
            return True
        again = sized and bool(waiting.values("size_mm")) and not _same_size(waiting, mention)
        again &= all(token.kind == "size" for token in mention.said.get("size_mm", []))
        return (
            again
            and not clause.has("now", "it")
            and not any(t.kind == "known" for t in waiting.said["size_mm"])
        )


def _is_general(sentence: Sentence) -> bool:
    """Guideline text, or history outside a history section."""
    tokens = sentence.tokens
    kinds = {token.kind for token in tokens}
    if "history" in kinds and "now" not in kinds:
        opening = [token.kind for token in tokens[:6]]
        corresponds = any(token.text.startswith(("correspond", "correlat")) for token in tokens)
        looks = sum(token.states(*LOOKS) for token in tokens)
        if "history" in opening and not corresponds and looks < 2 and "known" not in opening:
            return True
        if not looks and not corresponds and "is" not in kinds:
            return True
    if "size" in kinds or "label" in kinds:
        return False
    levels = {token.value for token in tokens if token.kind == "level" and not token.earlier}
    if (
        kind_at(tokens, 0) == "level"
        and sentence.opens_line
        and ("bound" in kinds or kind_at(tokens, 1) == ":")
    ):
        return (
            "the" not in kinds and not kinds & HEADS and (sentence.section != "findings" or "bound" in kinds)
        )
    return (
        (len(levels) > 2)
        or (kind_at(tokens, 0) == "if")
        or ("bound" in kinds and "nodules" in kinds and bool(levels))
    )


def _is_gone(clause: Clause) -> bool:
    """Whether the nodule has resolved or been removed, rather than something in it."""
    for place, token in enumerate(clause.tokens):
        if token.kind == "gone":
            lead = [
                t
                for t in clause.tokens[max(place - 5, 0) : place]
                if t.kind not in ("is", "was", "with", "word", "now")
            ]
            of_part = bool(lead) and (lead[-1].kind in ("aspect", "not") or lead[-1].name == "foci")
            partly = any(
                t.text.startswith(("part", "nearly", "almost"))
                for t in clause.tokens[max(place - 2, 0) : place]
            )
            if (
                not of_part
                and not partly
                and not any(t.kind == "size" for t in clause.tokens[place:] if not t.earlier)
            ):
                return True
    return bool(clause.subject) and clause.subject[-1].denied


def _drop_lobe_size(clause: Clause, mention: Draft) -> None:
    """In "Right lobe 48 x 15 mm, 8 mm cyst" the first size is the lobe's."""
    tokens, sizes = clause.tokens, mention.said.get("size_mm", [])
    place = next((at for at, token in enumerate(tokens[:8]) if token.kind == "size"), None)
    if place is None or not sizes or not any(t.states("side") for t in tokens[:place]):
        return
    if all(
        t.states("side") or t.kind in ("the", "lobe", ":", "is", "was", "(", "word") for t in tokens[:place]
    ):
        apart = kind_at(tokens, place + 1) in (",", ")", "and", "with", "normal")
        large = max(sizes[0].value.mm, default=0) >= 35 or tokens[0].value == "isthmus"
        if apart and (
            len(sizes) > 1 or kind_at(tokens, place + 1) == "with" or (large and clause.has("lobe"))
        ):
            del sizes[0]


def _mark_old_size(clause: Clause, mention: Draft, draft: Draft) -> None:
    """In "the previously seen 9 mm solid nodule", today's words take precedence."""
    if not clause.named("known") and not clause.has("now"):
        return
    for said in mention.said.values():
        for token in said:
            if token.start < clause.subject[-1].start and token.name in ("size_mm", *LOOKS):
                token.rank = -1
                if token.name == "size_mm":
                    token.kind = "known"
                    token.unsure = clause.has("changed") or any(
                        t.text in ("larger", "smaller") for t in clause.tokens
                    )


def _denied_diameters(clause: Clause) -> set[float]:
    return {mm for token in clause.tokens if token.kind == "bound" for mm in token.value.mm}


def _other_side(draft: Draft, mention: Draft) -> bool:
    ours, theirs = draft.values("side"), mention.values("side")
    return bool(ours and theirs) and not ours & theirs


def _same_size(draft: Draft, mention: Draft) -> bool:
    """Equal, or equal once rounded as an impression does."""
    ours, theirs = draft.diameters(), mention.diameters()
    return bool(ours and theirs) and (abs(max(ours) - max(theirs)) <= 0.5 or theirs <= ours)


def _fit(draft: Draft, mention: Draft, by_size: bool = True) -> int:
    """Above 0 if they agree in something, below 0 if they cannot be one nodule."""
    if _other_side(draft, mention):
        return -9
    score = bool(draft.values("side") & mention.values("side")) * 1
    if by_size and draft.diameters() and mention.diameters():
        if not _same_size(draft, mention):
            return -9
        score += 6
    for name in ("pole", "composition", "echogenicity", "level"):
        ours, theirs = draft.values(name), mention.values(name)
        if ours and theirs:
            alike = ours & theirs or any(ours | theirs <= family for family in _FAMILIES)
            score += 1 if alike else -3 if name != "level" else -1
    return score


_FAMILIES = ({"mixed", "almost_solid", "solid"}, {"hypoechoic", "very_hypoechoic"}, {"cystic", "mixed"})


def _best(drafts: list[Draft], mention: Draft, sure: bool = False) -> Draft | None:
    """The one that fits better than all the rest; if `sure`, it must have the same size."""
    scored = sorted(
        ((_fit(d, mention), at) for at, d in enumerate(drafts) if not sure or _same_size(d, mention)),
        reverse=True,
    )
    if not scored or scored[0][0] < 0 or (len(scored) > 1 and scored[0][0] == scored[1][0] and not sure):
        return None
    return drafts[scored[0][1]]
