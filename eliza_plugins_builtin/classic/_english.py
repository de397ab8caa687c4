"""Just enough grammar: cutting text into clauses, and turning a clause to face its speaker."""

import re

MAX_CHARACTERS = 500
"""How much of a message is read. This bounds the cost of every pattern."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CONTRACTIONS = [
    (re.compile(pattern, re.IGNORECASE), expansion)
    for pattern, expansion in [
        (r"\b(?:can'?t|cannot)\b", "cannot"),
        (r"\bwon't\b", "will not"),
        (r"\b(do|does|did|is|are|was|were|has|have|had|could|would|should)n'?t\b", r"\1 not"),
        (r"\bi'?m\b", "I am"),
        (r"\b(you|we|they)'re\b", r"\1 are"),
        (r"\b(i|you|we|they)'ve\b", r"\1 have"),
        (r"\b(i|you|we|they)'ll\b", r"\1 will"),
        (r"\b(i|you|we|they)'d(?= (?:been|had|better)\b)", r"\1 had"),
        (r"\b(i|you|we|they)'d\b", r"\1 would"),
        (r"\b(what|who|where|how|that|there|it|he|she|name)'s\b", r"\1 is"),
        (r"\bwhats\b", "what is"),
    ]
]
_BREAK = re.compile(
    r"(?<!\bmr)(?<!\bms)(?<!\bdr)(?<!\bmrs)[.,;:!]+(?: |$)|(?<=\?) | but | and (?=(?:i|my) \w)",
    re.IGNORECASE,
)
_FILLER = re.compile(
    r"^(?:(?:well|so|and|but|oh|um|please|actually|anyway|also|honestly|btw"
    r"|remember(?: that|(?= my .+ is \w)|(?= i ))) )+",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"(\w+(?:[-./@']\w+)*)")

_SWAPS = {
    "i": "you",
    "me": "you",
    "my": "your",
    "mine": "yours",
    "myself": "yourself",
    "we": "you",
    "us": "you",
    "our": "your",
    "ours": "yours",
    "ourselves": "yourselves",
    "your": "my",
    "yours": "mine",
    "yourself": "myself",
}
_AGREEMENT = {
    ("you", "am"): "are",
    ("you", "was"): "were",
    ("I", "are"): "am",
    ("I", "were"): "was",
}
_AUXILIARIES = _words(
    "am are were was have had do did can cannot could will would shall should may might must"
)
_BEFORE_SUBJECT = (_AUXILIARIES - {"have", "had"}) | _words(
    "and but or that if when because since while unless whether what why how where who maybe"
)
_BEFORE_CLAUSE = _words("think thought know knew hope wish guess believe feel said say bet sure")
_PREPOSITIONS = _words("to for with about at from of on in by without around between")
_AFTER_OBJECT = _PREPOSITIONS | _words(
    "a an the my this that some something so very too well now today again anymore more and"
)
_ADVERBS = _words("really just still also never always often sometimes only")
_ARTICLES = _words("a the coal gold")
_OPENERS = _words("the a an it he she they this that there nobody everyone everything nothing")


def clauses(text: str) -> list[str]:
    """Return the clauses of `text`, contractions spelt out. Only a `?` stays at their end."""
    lines = text[:MAX_CHARACTERS].replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").splitlines()
    found: list[str] = []
    for line in lines:
        line = " ".join("".join(each if each.isprintable() else " " for each in line).split())
        for pattern, expansion in _CONTRACTIONS:
            line = pattern.sub(expansion, line)
        found += (_FILLER.sub("", part.strip()) for part in _BREAK.split(line))
    return [clause for clause in found if _TOKEN.search(clause)]


def reflect(phrase: str) -> str:
    """Swap speaker and listener: "I am sure you hate me" gives "you are sure I hate you"."""
    parts = _TOKEN.split(phrase)
    written = parts[1::2]
    words = [word.lower() for word in written]
    swapped = [_swap(words, index, word) for index, word in enumerate(written)]
    for index, word in enumerate(words):
        if word in ("i", "you"):
            _agree(swapped, words, index)
    parts[1::2] = swapped
    return re.sub(r"\bI and you\b", "you and I", "".join(parts))


def _at(words: list[str], index: int) -> str:
    return words[index] if 0 <= index < len(words) else ""


def _swap(words: list[str], index: int, written: str) -> str:
    word = words[index]
    if word == "you":
        return "I" if _is_subject(words, index) else "me"
    if written == "US" or (word == "mine" and _at(words, index - 1) in _ARTICLES):
        return written
    return _SWAPS.get(word, word if index == 0 and word in _OPENERS else written)


def _is_subject(words: list[str], index: int) -> bool:
    before, after = _at(words, index - 1), _at(words, index + 1)
    if before in _PREPOSITIONS:
        return False
    if after in _AUXILIARIES or before in _BEFORE_SUBJECT:
        return bool(after) or before in _AUXILIARIES
    if not before and after == "and":
        return True
    return (not before or before in _BEFORE_CLAUSE) and bool(after) and after not in _AFTER_OBJECT


def _agree(swapped: list[str], words: list[str], subject: int) -> None:
    """Conjugate "to be" after its subject, or before it in a question."""
    if _at(words, subject - 1) == "and" and _at(words, subject - 2) in ("i", "you"):
        return
    if _at(words, subject + 1) == "and":
        return
    after = subject + (2 if _at(words, subject + 1) in _ADVERBS else 1)
    for verb in (after, subject - 1):
        if form := _AGREEMENT.get((swapped[subject], _at(words, verb))):
            swapped[verb] = form
            return
