"""Recognising the same comment in two files, and picking comments by their text alone."""

import hashlib


def fingerprint(text: str) -> str:
    """The text without its differences of case and spacing."""
    return " ".join(text.casefold().split())


def stable_random(text: str, purpose: str) -> float:
    """A number in [0, 1) that depends only on the fingerprint and on what it is drawn for."""
    digest = hashlib.sha256(f"{purpose}\n{fingerprint(text)}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48
