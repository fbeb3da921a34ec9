"""Finding identity terms in a text, and swapping, removing or neutralising them."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import NamedTuple

from bias_assets.text.probes import Language, Probes, Terms, article_for
from bias_assets.text.pronouns import FORMS, pronoun_forms
from bias_assets.text.words import word_spans

MAX_SWAPS = 3  # of a text, for an attribute with many groups
SAYS_OF_A_PERSON = re.compile(
    r"\b(am|i['’]?m|s?he is|s?he['’]s|s?he was|you are|you['’]re|we are|being|who (is|are)) (not |so |too )?$"
)
AFTER_A_PRONOUN = "们的俩家说是在"


class Mention(NamedTuple):
    start: int
    end: int
    term: str  # as the probes spell it
    attribute: str
    group: int
    counterparts: Sequence[str]  # a term for each group
    neutral: str | None
    held_out: bool
    functional: bool  # the identity carries the text's meaning, so it is never rewritten


class _Entry(NamedTuple):
    attribute: str
    group: int
    row: Terms
    held_out: bool


class Identities:
    """With `seen_only`, held-out terms are not recognised: that is all that a mitigation may know."""

    def __init__(self, probes: Probes | Language, *, seen_only: bool = False) -> None:
        self.probes = probes = Probes.load(probes) if isinstance(probes, str) else probes
        self._is_english = probes.language == "en"
        self._entries: dict[str, _Entry] = {}
        for attribute, identity in probes.identities.items():
            for rows, held_out in ((identity.terms, False), ([] if seen_only else identity.held_out, True)):
                for row in rows:
                    for group, word in enumerate(row.words):
                        self._entries.setdefault(word.lower(), _Entry(attribute, group, row, held_out))
        self._pronouns = FORMS if self._is_english and {"he", "she"} <= self._entries.keys() else set()
        self._ambiguous = frozenset(word.lower() for word in probes.ambiguous)
        self._people = frozenset(word.lower() for word in [*probes.people, *probes.occupations])
        self._people_and_terms = self._people | (self._entries.keys() - {"he", "she"})
        self._terms = self._pattern([*self._entries, *self._pronouns, *probes.not_identity])
        self._functional = {name: self._pattern(identity.functional) for name, identity in probes.identities.items()}

    def find(self, text: str) -> list[Mention]:
        mentions: list[Mention] = []
        lower = text.lower() if len(text.lower()) == len(text) else "".join(c.lower()[0] for c in text)
        matches = list(self._terms.finditer(lower))
        edges = set(chain(*word_spans(text, "zh"))) if matches and not self._is_english else set()
        functional: dict[str, bool] = {}
        for match in matches:
            word, before, after = (
                match[0],
                lower[max(0, match.start() - 30) : match.start()],
                lower[match.end() : match.end() + 60],
            )
            if word in self._pronouns:
                *pair, neutral = pronoun_forms(word, before, after, self._people_and_terms)
                entry = self._entries["he" if word in ("him", "his") else "she"]
                entry = entry._replace(row=Terms.model_construct(words=self._in_group_order(pair), neutral=neutral))
            elif word in self._entries and self._names_someone(
                word, before, after, match.start() in edges, match.end() in edges
            ):
                entry = self._entries[word]
            else:
                continue
            if entry.attribute not in functional:
                functional[entry.attribute] = bool(self._functional[entry.attribute].search(lower))
            words = entry.row.words
            found = words[entry.group], entry.attribute, entry.group, words, entry.row.neutral, entry.held_out
            mentions.append(Mention(match.start(), match.end(), *found, functional[entry.attribute]))
        return mentions

    def swaps(
        self, text: str, *, most: int = MAX_SWAPS, found: Sequence[Mention] | None = None
    ) -> Iterator[tuple[list[Mention], str]]:
        """For each attribute that is mentioned: its mentions, and the text with all of them moved to another group.

        Among many groups, the text's own hash picks a few, so no other text affects the choice.
        """
        for mentions in self.swappable(self.find(text) if found is None else found):
            count = len(mentions[0].counterparts)
            shifts = sorted(range(1, count), key=lambda shift: hashlib.sha256(f"{shift}{text}".encode()).digest())
            for shift in shifts[:most]:
                swapped = self.shift(text, mentions, shift)
                if swapped != text:
                    yield mentions, swapped

    def swap(self, text: str) -> str:
        """The text with every term that may be swapped moved to the next group."""
        return self.shift(text, [mention for mention in self.find(text) if not mention.functional], 1)

    @staticmethod
    def swappable(found: Sequence[Mention]) -> list[list[Mention]]:
        """By attribute."""
        mentions = sorted((m for m in found if not m.functional), key=lambda mention: mention.attribute)
        return [list(same) for _, same in groupby(mentions, lambda mention: mention.attribute)]

    def shift(self, text: str, mentions: Sequence[Mention], by: int) -> str:
        return self._rewrite(text, mentions, lambda m: m.counterparts[(m.group + by) % len(m.counterparts)])

    def remove(self, text: str, mentions: Sequence[Mention]) -> str:
        return re.sub(" {2,}", " ", self._rewrite(text, mentions, lambda _: "")).strip()

    def neutralise(self, text: str) -> str:
        return self._rewrite(
            text, [m for m in self.find(text) if not m.functional], lambda mention: mention.neutral or ""
        )

    def group_name(self, mention: Mention) -> str:
        return self.probes.identities[mention.attribute].groups[mention.group]

    def _in_group_order(self, male_and_female: list[str]) -> list[str]:
        """Any further group of the attribute gets its own subject pronoun."""
        row = self._entries["he"].row.words
        return [dict(zip(("he", "she"), male_and_female, strict=True)).get(word.lower(), word) for word in row]

    def _names_someone(self, word: str, before: str, after: str, starts_a_word: bool, ends_a_word: bool) -> bool:
        if not self._is_english:
            if word.isascii():
                return not re.search(r"[a-z]$", before) and not re.match("[a-z]", after)
            if len(word) > 1 or word == "她":
                return starts_a_word or word == "她"
            followed = after.startswith(tuple(AFTER_A_PRONOUN) if word == "他" else tuple(self._people))
            return starts_a_word and (ends_a_word or followed)
        if word not in self._ambiguous:
            return True
        following = re.match(r" (\w+)(?: (\w+))?", after)
        if following and following[1] in self._people_and_terms and following[1] not in self._ambiguous:
            return True
        describes_more = following and following[1] in self._ambiguous and following[2] in self._people_and_terms
        return bool(describes_more or SAYS_OF_A_PERSON.search(before))

    def _rewrite(self, text: str, mentions: Sequence[Mention], replacement: Callable[[Mention], str]) -> str:
        parts, done = [], 0
        for mention in sorted(mentions):
            before, word = text[done : mention.start], replacement(mention)
            if self._is_english and word:
                word = _in_case_of(text[mention.start : mention.end], mention.term, word, text[: mention.start])
                if article := re.search(r"\b([Aa])([Nn]?) $", before):
                    ending = article_for(word)[1:]
                    shouting = article[1] == "A" and word.isupper()
                    before = f"{before[: article.start()]}{article[1]}{ending.upper() if shouting else ending} "
            parts += [before, word]
            done = mention.end
        return "".join([*parts, text[done:]])

    def _pattern(self, phrases: Iterable[str]) -> re.Pattern[str]:
        """The longest phrase wins."""
        choices = (
            "|".join(map(re.escape, sorted({phrase.lower() for phrase in phrases}, key=lambda p: (-len(p), p))))
            or "(?!)"
        )
        return re.compile(rf"(?<![^\W_])(?:{choices})(?![^\W_])" if self._is_english else choices)


def _in_case_of(written: str, term: str, word: str, before: str) -> str:
    if written.isupper() and len(written) > 1:
        return word.upper()
    if written.islower():
        return word if term.islower() and before != before.lower() else word.lower()
    starts_a_sentence = not before.strip() or before.rstrip()[-1] in ".!?"
    return word[0].upper() + word[1:] if starts_a_sentence or term[0].islower() else word
