from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import offspan
from offspan.errors import OffspanError
from offspan.text.limits import MAX_COMMENT_CHARACTERS
from tests.support.toy import OFFENSIVE_WORDS

RUDE = f"super 😀 {OFFENSIVE_WORDS[0]} movie"
both_kinds = pytest.mark.parametrize("kind", [pa.Table, pa.RecordBatch])


@pytest.fixture(scope="module")
def model(light):
    return offspan.load(light("spans_supervised") / "model")


@pytest.mark.parametrize("config", ["spans_supervised", "comma_best"])
@settings(max_examples=20)
@given(texts=st.lists(st.none() | st.text(max_size=9) | st.just(RUDE), max_size=8))
def test_each_row_has_the_answer_of_explain(light, config, texts):
    model = offspan.load(light(config) / "model")
    table = pa.table({"n": range(len(texts)), "text": pa.array(texts, pa.string())})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("offspan.inference.arrow._ROWS_AT_ONCE", 3)
        found = model.explain_table(table, all_spans=True)
    assert found.schema == model.table_schema(table.schema)
    assert found.select(["n", "text"]) == table
    for text, row in zip(texts, found.drop_columns(["n", "text"]).to_pylist(), strict=True):
        if text is None:
            assert row.pop("error").startswith("The text is null.")
            assert set(row.values()) == {None}
            continue
        [result] = model.explain(text, all_spans=True)
        assert row["error"] is None
        assert row["found_spans"] == result.to_dict()["spans"]
        for task in model.tasks:
            assert row[f"predicted_{task.name}"] == result.labels[task.name]
            assert row[f"score_{task.name}"] == pytest.approx(result.abuse(task), abs=1e-6)


@both_kinds
@pytest.mark.parametrize("texts", [[], [None], ["super"], [RUDE, None]])
def test_the_kind_and_the_schema_do_not_depend_on_the_rows(model, kind, texts):
    found = model.explain_table(kind.from_pydict({"text": pa.array(texts, pa.string())}))
    found.validate(full=True)
    assert type(found) is kind
    assert found.num_rows == len(texts)
    assert found.schema == model.table_schema(pa.schema({"text": pa.string()}))


@both_kinds
@pytest.mark.parametrize(
    ("column", "path"),
    [
        (pa.array([RUDE, None], pa.large_string()), "a"),
        (pa.array([RUDE.encode(), None]), "a"),
        (pa.array([RUDE, None]).dictionary_encode(), "a"),
        (pa.DictionaryArray.from_arrays([0, None], pa.array([RUDE], pa.string_view())), "a"),
        (pa.array([{"b": {"c": RUDE}}, None]), "a.b.c"),
        (pa.array(["skipped", RUDE, None]).slice(1), "a"),
    ],
)
def test_every_way_to_store_text_gives_the_same_answer(model, kind, column, path):
    plain = model.explain_table(pa.table({"a": [RUDE, None]}), "a").to_pydict()
    found = model.explain_table(kind.from_pydict({"a": column}), path).to_pydict()
    assert OFFENSIVE_WORDS[0] in found["found_spans"][0][0]["text"]
    assert found | {"a": None} == plain | {"a": None}


def test_a_bad_row_gets_an_error_and_spares_the_others(model):
    cells = [b"caf\xe9", b"a" * (MAX_COMMENT_CHARACTERS + 1), RUDE.encode()]
    found = model.explain_table(pa.table({"text": pa.array(cells).view(pa.string())}))
    assert found["error"].to_pylist() == [
        "The text is not valid Unicode. Pass it as UTF-8.",
        "The text has over 100,000 characters. Split it.",
        None,
    ]
    assert found["predicted_offensive"].to_pylist() == [None, None, "OFF"]


def test_a_row_names_the_list_that_decided_it(light):
    Path("terms.txt").write_text("climax")
    model = offspan.load(light("spans_supervised") / "model", always_flag="terms.txt")
    found = model.explain_table(pa.table({"text": ["semma climax", "semma"]}))
    assert found["predicted_offensive"].to_pylist() == ["OFF", "NOT"]
    assert found["decided_by_offensive"].to_pylist() == ["always_flag", None]


def test_a_column_of_only_nulls_needs_no_text_type(model):
    assert model.explain_table(pa.table({"text": [None]}))["error"].null_count == 0


def test_input_columns_give_way_to_the_models_in_any_letter_case(model):
    frame = pd.DataFrame({"text": [RUDE], "error": pd.array([7], "Int64"), "input_error": [8]})
    found = model.explain_table(pa.table(frame.assign(Found_Spans=9))).to_pandas()
    assert found.iloc[0, :4].to_dict() == {
        "text": RUDE,
        "input_input_error": 7,
        "input_error": 8,
        "input_Found_Spans": 9,
    }
    assert found["error"].isna().all()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (pa.table({"body": ["a"]}), {}, "no column 'text'. Pass text_column, one of: body"),
        (pa.table({"a": [{"b": "x"}]}), {"text_column": "a.c"}, "no column 'a.c'"),
        (pa.table({"a": ["x"]}), {"text_column": "a.c"}, "no column 'a.c'"),
        (pa.table({"text": [1]}), {}, "holds int64, not text"),
        (pa.table([["a"], ["b"]], names=["text", "text"]), {}, "two columns named 'text'"),
        ({"text": ["a"]}, {}, "but got a dict"),
        (pa.table({"text": ["a"]}), {"words": True}, "does not take words"),
        (pa.table({"text": pa.array([], pa.string())}), {"task": "spam"}, "must be one of"),
    ],
)
def test_a_wrong_table_or_setting_is_refused(model, table, options, message):
    with pytest.raises(OffspanError, match=message):
        model.explain_table(table, **options)


def test_only_an_arrow_schema_is_taken(model):
    with pytest.raises(OffspanError, match="Schema, but got a dict"):
        model.table_schema({"text": "string"})
