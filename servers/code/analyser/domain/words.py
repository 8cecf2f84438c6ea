"""Long lists of names, written as text."""


def word_set(names: str) -> frozenset[str]:
    return frozenset(names.split())
