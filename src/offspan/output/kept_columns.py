"""Naming the input's columns in an output that also has the model's."""

from collections.abc import Container


def name_beside(name: str, ours: Container[str], theirs: Container[str]) -> str:
    """An input column's name, with `input_` before it if one of the model's has it.

    Args:
        ours: The names of the model's columns, case-folded.
        theirs: The names of all the input's columns.
    """
    if name.casefold() not in ours:
        return name
    while (name := f"input_{name}") in theirs:
        pass
    return name
