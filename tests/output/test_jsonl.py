import io
import json
from decimal import Decimal

import regex
from hypothesis import given
from hypothesis import strategies as st

from offspan.output.results import write_outcomes
from offspan.schema import InputRow, Result


def written(*texts):
    stream = io.StringIO()
    outcomes = [(InputRow("0", text), Result("0", text, {}, {})) for text in texts]
    write_outcomes(outcomes, stream, "code-points")
    return stream.getvalue()


@given(st.lists(st.text()))
def test_any_text_comes_back_unchanged_from_its_own_line(texts):
    assert [json.loads(line)["text"] for line in written(*texts).splitlines()] == texts


def test_scripts_and_emoji_stay_readable():
    assert "மொக்கை 👩\u200d💻" in written("மொக்கை 👩\u200d💻")


def test_characters_that_act_on_a_display_are_escaped():
    everything = "".join(map(chr, range(0x10000)))
    unsafe = regex.findall(r"[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\p{Cs}]", everything)
    for character in unsafe:
        line = written(f"\\{character}").removesuffix("\n")
        assert character not in line
        assert json.loads(line)["text"] == f"\\{character}"


def kept(row, result):
    stream = io.StringIO()
    write_outcomes([(row, result)], stream, "code-points", keep_columns=True)
    return json.loads(stream.getvalue())


def test_kept_fields_keep_their_nesting_and_types_and_never_hide_a_result():
    theirs = {"author": {"likes": [1, None, True]}, "ratio": Decimal("0.25"), "input_labels": 1}
    clashing = {"id": 7, "text": "a", "labels": ["x"], "Error": "", "huge": Decimal("1e999")}
    row = InputRow("7", "a", record=theirs | clashing)
    assert kept(row, Result("7", "a", {"task": "ok"}, {})) == {
        **{"id": "7", "text": "a", "labels": {"task": "ok"}, "scores": {}},
        **theirs,
        **{"input_id": 7, "input_input_labels": ["x"], "input_Error": "", "huge": "1E+999"},
    }


def test_a_broken_row_keeps_its_cells():
    row = InputRow("7", "", {"text": "a", "column_3": "b"}, "too many cells")
    assert kept(row, None) == {"id": "7", "error": row.error, "input_text": "a", "column_3": "b"}
