import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.tables.cells import guard, unguard


@pytest.mark.parametrize("cell", ["=1+1", "+x", "-1+2", "@SUM(A1)", "\t=1", " =1", "＝1"])
def test_what_could_be_a_formula_is_guarded(cell):
    assert guard(cell) == f"'{cell}"


@pytest.mark.parametrize("cell", ["", "-1", "+0.5", "a=1", "'tis"])
def test_numbers_and_plain_text_are_left(cell):
    assert guard(cell) == cell


@given(st.text("'=-1 a\t"))
def test_the_guard_comes_off_again(cell):
    assert unguard(guard(cell)) == cell
