import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.text.near_duplicates import NearDuplicates, signature

SPAM = "Indha channel ah subscribe pannunga friends, daily new videos varum"


def are_alike(one, other):
    index = NearDuplicates()
    index.add(signature(one))
    return bool(index.like(signature(other)))


@pytest.mark.parametrize(
    "copy",
    [
        SPAM.upper(),
        f"{SPAM} 🔥🔥 !!! 2024",
        f"@someone_else {SPAM} https://example.com/a-long-address-that-differs-each-time",
        SPAM.replace("subscribe", "subscr1be").replace(" ", "\u200b  "),
        SPAM.replace("pannunga", "pannuga"),
        f"{SPAM} bro",
    ],
)
def test_a_copy_with_small_changes_is_found(copy):
    assert are_alike(SPAM, copy)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (SPAM, "Indha channel romba mokka, yaarum paakadheenga"),
        ("semma padam", "mokka padam"),
        ("படம் சூப்பர்", "படம் மோசம்"),
        ("好", "坏"),
        ("❤️", "🖕"),
        ("❤️", "☠️"),
    ],
)
def test_different_comments_are_told_apart(one, other):
    assert not are_alike(one, other)


@pytest.mark.parametrize("length", [100, 3000])
@pytest.mark.parametrize(("shared", "alike"), [(0.95, True), (0.6, False)])
def test_the_shared_part_decides_at_any_length(length, shared, alike):
    rng, letters = random.Random(0), [chr(0x4E00 + n) for n in range(2000)]
    for _ in range(20):
        one, other = ("".join(rng.choices(letters, k=length)) for _ in range(2))
        cut = round(shared * length)
        assert are_alike(one, one[:cut] + other[cut:]) == alike


@given(st.text())
def test_a_text_is_like_itself_until_it_is_removed(text):
    index, own = NearDuplicates(), signature(text)
    index.add(own)
    assert index.like(own) == [own]
    index.remove(own)
    assert index.like(own) == []
