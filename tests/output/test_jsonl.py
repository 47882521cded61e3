import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from offspan.output.jsonl import write_results
from offspan.schema import Result


def written(*texts):
    stream = io.StringIO()
    write_results([Result("0", text, {}, {}) for text in texts], stream)
    return stream.getvalue()


@given(st.lists(st.text()))
def test_any_text_comes_back_unchanged_from_its_own_line(texts):
    assert [json.loads(line)["text"] for line in written(*texts).splitlines()] == texts


def test_scripts_and_emoji_stay_readable():
    assert "மொக்கை 👩\u200d💻" in written("மொக்கை 👩\u200d💻")


@pytest.mark.parametrize("code", [0x1B, 0x7F, 0x85, 0x9B, 0x2028, 0x2029, 0x202E, 0x2066, 0xD83D])
def test_characters_that_act_on_a_display_are_escaped(code):
    line = written(f"\\{chr(code)}")
    assert chr(code) not in line
    assert json.loads(line)["text"] == f"\\{chr(code)}"


def test_a_line_is_out_before_the_next_result_is_asked_for(tmp_path):
    path = tmp_path / "results.jsonl"

    def results():
        yield Result("0", "first", {}, {})
        yield Result("1", f"{len(path.read_text().splitlines())} written", {}, {})

    with path.open("w") as stream:
        write_results(results(), stream)
    assert "1 written" in path.read_text()
