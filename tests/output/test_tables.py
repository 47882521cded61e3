from offspan.output.score_tables import score_rows


def test_rows_are_named_and_ordered_with_a_dash_for_no_score():
    columns = {"ig": {"own": -0.0001, "macro_f1/gender": 0.5}, "all": {"char_f1": 0.50855}}
    assert score_rows(columns) == [
        ["Character F1", "-", "0.509"],
        ["Macro F1, gender", "0.500", "-"],
        ["own", "0.000", "-"],
    ]


def test_rows_can_be_chosen():
    columns = {"ig": {"a": 0.1, "b": 0.2, "c": 0.3}}
    assert score_rows(columns, {"c": "C", "z": "Z", "a": "A"}) == [["C", "0.300"], ["A", "0.100"]]
