"""Finding the keys that an object holds twice, of which the parser keeps only the last."""

from collections.abc import Iterator

from .syntax import tokens


def repeated_keys(text: str) -> Iterator[tuple[str, int]]:
    """Yield each repetition of a key in valid JSON5, with its offset. Escapes are not decoded."""
    objects: list[set[str]] = []
    key, offset = "", 0
    for token in tokens(text):
        if word := token["word"]:
            key, offset = word[1:-1] if word[0] in "\"'" else word, token.start()
        elif token[0] == "{":
            objects.append(set())
        elif token[0] == "}":
            objects.pop()
        elif token[0] == ":":
            if key in objects[-1]:
                yield key, offset
            objects[-1].add(key)
