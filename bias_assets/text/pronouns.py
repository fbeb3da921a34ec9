"""English "her" and "his", whose counterparts depend on their role in the sentence."""

import re

# male, female and neutral
OBJECT, DETERMINER, STANDALONE = ("him", "her", "them"), ("his", "her", "their"), ("his", "hers", "theirs")
FORMS = {*OBJECT[:2], *DETERMINER[:2], *STANDALONE[:2]}


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


STARTS_NO_NOUN_PHRASE = _words(
    """a an the this that these those some any another no all both each either enough my your his her its our their
    i you he she it we they me him us them myself yourself himself herself something anything nothing everything
    someone anyone what who whom which why how when where whether if because so but and or nor though although while
    unless until till since as than then about above across after against along among around at before behind below
    beside between beyond by down during for from in inside into like near of off on onto out outside over through to
    toward towards under up upon with within without again away alone already also always anymore anyway anywhere ever
    here there never not now once twice soon too today tomorrow tonight yesterday yet just well instead together
    is are was were am be been has have had do does did will would can could shall should may might must
    go know get see say tell leave come speak eat sit die lol"""
)
LIKELY_VERBS = _words(
    "cry laugh smile feel look work talk stay run walk sleep think win try pay wait drive take make happy sad angry"
)
TAKES_A_VERB = _words("let lets letting make makes made making help helps helped watch watched")
TAKES_TWO_OBJECTS = _words("give gives gave given giving offer offered owe owes owed wish wished")
ADVERBS = re.compile(
    r"(?!family|daily|ugly|belly|lovely|only|early|silly|elderly|monthly|weekly|reply|holy|ally)\w{3,}ly"
)


def pronoun_forms(word: str, before: str, after: str, people: frozenset[str]) -> tuple[str, str, str]:
    """All lower case. `before` and `after` are the text on either side."""
    if word in ("him", "hers"):
        return OBJECT if word == "him" else STANDALONE
    alone = OBJECT if word == "her" else STANDALONE
    if paired := re.match(r"\s*(?:or|and|/)\s*(his|her)\b", after):  # "his or her book"
        after = after[paired.end() :]
    following = re.match(r"\s+[\"“'(]?([\w$][\w-]*)(\s+\w+)?", after)
    previous = (re.findall(r"\w+", before[-20:]) or [""])[-1]
    if following is None or following[1] in STARTS_NO_NOUN_PHRASE:
        return alone
    head, rest = following[1], (following[2] or "").strip()
    ends_phrase = not rest or rest in STARTS_NO_NOUN_PHRASE
    if (ends_phrase and ADVERBS.fullmatch(head)) or (head, rest) == ("very", "much"):
        return alone
    if word == "her" and head not in people and head != "own":
        if previous in TAKES_A_VERB and head in LIKELY_VERBS:
            return OBJECT
        if previous in TAKES_TWO_OBJECTS and not re.match(r"[^.!?,]*\b(to|a|an|the|away)\b", after):
            return OBJECT
    return DETERMINER
