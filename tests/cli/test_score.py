import io
import json
from zipfile import ZIP_DEFLATED, ZipFile

import pytest

from offspan.cli.score import main
from offspan.corpora import comma, tamil
from offspan.corpora.downloads import corpus_file
from offspan.errors import OffspanError
from offspan.output.spreadsheet import write_spreadsheet
from offspan.schema import FoundSpan, InputRow, Result
from offspan.tables import contents

CLEAN = {"aggression": "NAG", "gender": "NGEN", "communal": "NCOM"}


def result_line(text, *spans, identifier="0", labels=None):
    found = [FoundSpan("offensive", start, end, text[start:end], 1.0) for start, end in spans]
    result = Result(identifier, text, labels or {"offensive": "OFF"}, {}, found)
    return json.dumps(result.to_dict()) + "\n"


def zipped(members):
    stream = io.BytesIO()
    with ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


# The first gold span ends one character past its text.
SPAN_GOLD = "text\tspans\nok da\t[3, 4, 5]\nsemma\t[]\n"
SPAN_RESULTS = result_line("ok da", (3, 5)) + result_line("semma")
COMMA_GOLD = "ID\tLabels\na\t(NAG,NGEN,NCOM)\nb\t(OAG,GEN,NCOM)\na\t(CAG,GEN,COM)\n"
COMMA_TEXTS = COMMA_GOLD.replace("\t", "\tdi\t").replace("di", "Text", 1)
SUBMISSION = "ID\tLabels\na\t(NAG,NGEN,NCOM)\nb\t(OAG,NGEN,NCOM)\na\t(OAG,NGEN,NCOM)\n"
COMMA_RESULTS = "".join(
    result_line("da", identifier=identifier, labels={**CLEAN, "aggression": aggression})
    for identifier, aggression in [("a", "NAG"), ("b", "OAG"), ("a", "OAG")]
)
LABEL_GOLD = "text,label,language\na,0,Tamil\nb,0,hindi\nc,1,tamil \nd,0,Hindi\ne,,Hindi\n"


def labels(*answers):
    pairs = zip("abcde", answers, strict=False)
    return "".join(result_line(text, labels={"offensive": label}) for text, label in pairs)


@pytest.fixture
def score(tmp_path, capsys):
    def run(gold, predictions, *flags, other=None, as_json=True):
        paths = {tmp_path / "gold": gold, tmp_path / "predictions": predictions}
        paths |= {tmp_path / "other": other} if other else {}
        for path, content in paths.items():
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        main([*map(str, paths), *flags, *(["--json"] if as_json else [])])
        printed = capsys.readouterr()
        return json.loads(printed.out) if as_json else printed.out + printed.err

    return run


@pytest.mark.parametrize(
    ("gold", "predictions"),
    [
        (SPAN_GOLD, SPAN_RESULTS),
        (SPAN_GOLD, SPAN_RESULTS.encode("utf-16")),
        (SPAN_GOLD, 'text,spans\nok da,"[3, 4]"\nsemma,[]\n'),
        (SPAN_GOLD, "0\t[3, 4]\n1\t[]\n"),
        (SPAN_GOLD + "unread\tNULL\n", SPAN_RESULTS + result_line("unread", (0, 2))),
        ('id\ttext\tlabels\n1\tok da\t[[3, 6, "x"]]\n2\tsemma\t[]\n', SPAN_RESULTS),
    ],
)
def test_spans_are_scored_against_unclipped_gold(score, gold, predictions):
    scores = score(gold, predictions)
    assert scores["char_f1"] == pytest.approx((4 / 5 + 1) / 2)
    assert scores["baselines"]["mark_everything"]["char_f1"] == pytest.approx((4 / 8 + 0) / 2)


def test_a_models_spans_are_gold_only_if_their_column_is_named(score):
    gold = result_line("ok da", (3, 6)) + result_line("semma")
    with pytest.raises(OffspanError, match="a model's answers"):
        score(gold, SPAN_RESULTS)
    assert score(gold, SPAN_RESULTS, "--span_column=spans")["char_f1"] == pytest.approx(0.9)


@pytest.mark.parametrize(
    "predictions",
    [SUBMISSION, COMMA_RESULTS, zipped({"pred.tsv": SUBMISSION, "__MACOSX/._pred.tsv": ""})],
    ids=["table", "results", "zip"],
)
def test_comma_is_scored_on_the_first_row_of_each_id(score, predictions):
    scores = score(COMMA_GOLD, predictions)
    assert (scores["comments"], scores["instance_f1"]) == (2, 0.5)
    assert scores["micro_f1"] == pytest.approx(5 / 6)
    assert scores["baselines"]["always_clean"]["micro_f1"] == pytest.approx(4 / 6)


@pytest.mark.parametrize(
    ("predictions", "flags"),
    [
        (labels("0", "1", "1", "0", "1"), []),
        (labels("NOT", "OFF", "OFF", "NOT", "OFF"), []),
        (labels("no", "OFF", "OFF", "no", "OFF"), ["--label_map", "{no: 0, OFF: 1}"]),
        (labels("0", "1", "1", "0", "1"), ["--label_map", "{rare: 1}"]),
        ("label\nFALSE\nTRUE\n1.0\n0\n0\n", []),
        ("text,label,predicted_label\na,0,0\nb,0,1\nc,1,1\nd,0,0\ne,,1\n", []),
    ],
)
def test_plain_labels_are_scored_and_a_missing_one_is_left_out(score, predictions, flags):
    scores = score(LABEL_GOLD, predictions, *flags)
    assert (scores["comments"], scores["micro_f1"]) == (4, 0.75)
    assert scores["macro_f1"] == pytest.approx((4 / 5 + 2 / 3) / 2)
    assert (scores["precision/label/1"], scores["recall/label/1"]) == (0.5, 1)
    assert scores["baselines"]["majority"]["macro_f1"] == pytest.approx(3 / 7)


def test_a_models_labels_are_not_renamed_a_second_time(score):
    gold = "text,label\na,0\nb,2\n"
    assert score(gold, labels("1", "0"), "--label_map={0: 1, 2: 0}")["micro_f1"] == 1


def test_clean_comments_alone_are_scored_whatever_each_side_calls_them(score):
    assert score("text,label\na,0\nb,0\n", labels("NOT", "NOT"))["micro_f1"] == 1


def test_a_csv_file_in_utf_16_offsets_scores_like_any_other(score):
    result = Result("0", "😀😀 da", {}, {}, [FoundSpan("offensive", 3, 5, "da", 1.0)])
    row, stream = InputRow("0", result.text, {"text": result.text}), io.StringIO()
    write_spreadsheet([(row, result)], stream, [], with_spans=True, offsets="utf-16")
    assert "[[5, 7," in stream.getvalue()
    assert score("text\tspans\n😀😀 da\t[3, 4]\n", stream.getvalue())["char_f1"] == 1


def test_by_shows_each_groups_false_alarms(score):
    files = LABEL_GOLD, labels("0", "1", "1", "0", "1")
    groups = score(*files, "--by", "Language")["by"]
    assert {name: each["false_alarm_rate/label"] for name, each in groups.items()} == {
        "Tamil": 0,
        "hindi": 0.5,
    }
    assert "hindi 2 0.500 - - 2 0.500" in " ".join(score(*files, "--by=3", as_json=False).split())


def test_by_works_for_spans_and_comma_too(score):
    assert score(SPAN_GOLD, SPAN_RESULTS, "--by=text")["by"]["semma"]["char_f1"] == 1
    assert score(COMMA_GOLD, SUBMISSION, "--by=ID")["by"]["b"]["instance_f1"] == 0


def test_a_headerless_gold_file_takes_the_flags_of_training(score):
    gold = "a\tfine\nb\tinsult\nc\tslur\nd\tunsure\n"
    flags = ["--header=false", "--text_column=1", "--label_columns=[2]", "--clean_labels=fine"]
    flags += ["--label_map={insult: rude, slur: rude, unsure: null}"]
    scores = score(gold, labels("fine", "rude", "fine", "rude"), *flags)
    assert (scores["comments"], scores["detection_rate/label"]) == (3, 0.5)


@pytest.mark.parametrize(
    "predictions",
    ["id,text,predicted_a,predicted_b\n8,y,NOT,OFF\n7,x,OFF,NOT\n", "8,NOT\n7,OFF\n"],
    ids=["several tasks", "no header"],
)
def test_a_flag_names_the_task_of_a_headerless_gold_file(score, predictions):
    flags = ["--header=false", "--id_column=1", "--label_columns=2", "--task=a", "--join=id"]
    assert score("7,OFF\n8,NOT\n", predictions, *flags)["micro_f1/a"] == 1


def test_a_headerless_gold_file_asks_for_its_task(score):
    predictions = "id,predicted_a,predicted_b\n7,OFF,NOT\n"
    with pytest.raises(OffspanError, match="Pass --task with one of: a, b"):
        score("7,OFF\n", predictions, "--header=false", "--label_columns=2")


def test_comma_is_joined_by_id_although_its_ids_repeat(score):
    shuffled = "ID\tLabels\nb\t(OAG,NGEN,NCOM)\na\t(NAG,NGEN,NCOM)\n"
    assert score(COMMA_GOLD, shuffled, "--join=id") == score(COMMA_GOLD, SUBMISSION)
    assert score(COMMA_GOLD, SUBMISSION, "--task=aggression")["instance_f1"] == 1


def test_a_group_with_one_gold_label_shows_its_accuracy(score):
    gold = "label,part\n" + "rude,x\n" * 40 + "rude,y\nok,y\n"
    predictions = "label\n" + "rude\n" * 38 + "ok\nok\nrude\nok\n"
    table = " ".join(score(gold, predictions, "--by=part", as_json=False).replace("─", "").split())
    assert "x 40 0.950 - - 0 - 0.950 y 2 - 1.000 0.333" in table
    assert "intervals of accuracy score 95% low 95% high x 0.950" in table
    assert "0.487" not in table.partition("By part")[2]


def test_marking_nothing_is_no_win(score):
    gold = "text\tspans\n" + "a film\t[]\n" * 8 + "a fool\t[[2, 6]]\n" * 2
    predictions = "spans\tid\n" + "[]\t1\n" * 10
    scores = score(gold, predictions)
    assert (scores["strongest_baseline"], scores["gain_over_strongest"]) == ("mark_nothing", 0)
    assert "do not beat the strongest baseline" in score(gold, predictions, as_json=False)


def test_comma_results_are_gold_only_if_their_columns_are_named(score):
    with pytest.raises(OffspanError, match="are a model's answers"):
        score(COMMA_RESULTS, SUBMISSION)
    flag = f"--label_columns=[{', '.join(CLEAN)}]"
    assert score(COMMA_RESULTS, SUBMISSION, flag)["instance_f1"] == 1


@pytest.mark.parametrize("gold", ["Labels", "labels.aggression,labels.gender,labels.communal"])
def test_comma_labels_beside_a_models_answers_are_not_scored_against_themselves(score, gold):
    cell = '"(OAG,GEN,COM)"' if gold == "Labels" else "OAG,GEN,COM"
    answers = ",".join(f"predicted_{task}" for task in CLEAN)
    both = f"ID,{gold},{answers}\na,{cell},NAG,NGEN,COM\n"
    assert score(both, both)["micro_f1"] == pytest.approx(1 / 3)


def test_the_table_shows_baselines_beside_the_score(score):
    table = " ".join(score(SPAN_GOLD, SPAN_RESULTS, as_json=False).split())
    assert "predictions mark nothing mark everything mark flagged random" in table
    assert "Character F1 0.900 0.500 0.250 0.750" in table


@pytest.mark.parametrize(
    ("gold", "predictions", "message"),
    [
        (SPAN_GOLD, result_line("ok da"), "gold, row 3: .* 2 rows, but .*predictions has 1"),
        (SPAN_GOLD, SPAN_RESULTS * 2, "predictions, row 3: .* 4 rows, but .*gold has 2"),
        (SPAN_GOLD, SPAN_RESULTS.replace("semma", "x"), "row 2: the text differs .*gold, row 3"),
        (SPAN_GOLD, '{"text": "ok da"}', "has no spans.*explain --all"),
        (SPAN_GOLD, result_line("ok da", (4, 2)) + result_line("semma"), "row 1: a span runs"),
        (SPAN_GOLD, "text,spans\n", "no rows"),
        (SPAN_GOLD, SUBMISSION, "has no spans"),
        (COMMA_GOLD, SPAN_GOLD, "lacks ComMA's labels"),
        (COMMA_GOLD, SUBMISSION.replace("\nb\t", "\nc\t"), "predictions, row 3: the id differs"),
        (COMMA_GOLD, SPAN_RESULTS, "all three tasks"),
        (COMMA_GOLD, COMMA_RESULTS.replace("OAG", "BAD"), "row 2: unknown aggression label"),
        (COMMA_TEXTS, COMMA_RESULTS, "row 1: the text differs"),
        (LABEL_GOLD, labels("a", "b", "a", "b", "a"), "Match them with --label_map"),
        (LABEL_GOLD, labels("0", "", "0", "0", "0"), "row 2: there is no label label"),
        (LABEL_GOLD, labels("0", "0", "0", "0") + '{"id": "4", "error": "bad"}', "row 5: .*error"),
        (LABEL_GOLD, labels("0", "0", "0", "0", "0").replace('"c"', '"x"'), "the text differs"),
        (COMMA_GOLD, zipped({"a.tsv": "", "b.tsv": ""}), "an archive of 2 files"),
        (COMMA_GOLD, zipped({"pred.tsv": SUBMISSION})[:50], "Cannot unzip"),
    ],
)
def test_files_that_do_not_pair_are_refused(score, gold, predictions, message):
    with pytest.raises(OffspanError, match=message):
        score(gold, predictions)


def right_on(count):
    """Answers for `BALANCED`, of which the first `count` are right."""
    return "label\n" + "".join(f"{(row + (row >= count)) % 2}\n" for row in range(400))


BALANCED = "text,label,part\n" + "".join(f"a,{n % 2},{'xy'[n >= 390]}\n" for n in range(400))


def test_accuracy_has_the_interval_of_a_binomial_share(score):
    scores = score(BALANCED, right_on(320))
    margin = 1.96 * (0.8 * 0.2 / 400) ** 0.5
    expected = {"low": 0.8 - margin, "high": 0.8 + margin}
    assert scores["intervals"]["micro_f1"] == pytest.approx(expected, abs=0.004)
    gain = scores["differences"]["majority"]["micro_f1"]
    assert (gain["difference"], gain["p_value"]) == pytest.approx((0.3, 2 / 2001))
    assert score(BALANCED, right_on(320)) == scores


def test_two_files_are_compared_on_the_same_resamples(score):
    one, two = score(BALANCED, right_on(320)), score(BALANCED, right_on(308))
    both = score(BALANCED, right_on(320), other=right_on(308))
    assert both["intervals"] == one["intervals"]
    assert both["other"] == {k: v for k, v in two.items() if k not in ("comments", "baselines")}
    # Their own intervals overlap widely, yet 12 wins and no loss are no chance.
    assert one["intervals"]["micro_f1"]["low"] < two["micro_f1"]
    assert both["differences"]["other"]["micro_f1"] == pytest.approx(
        {"difference": 0.03, "low": 6 / 400, "high": 19 / 400, "p_value": 0.001}, abs=0.003
    )


def test_spans_and_comma_are_compared_too(score):
    other = result_line("ok da") + result_line("semma")
    spans = score(SPAN_GOLD, SPAN_RESULTS, other=other)
    assert spans["intervals"]["char_f1"] == {"low": 0.8, "high": 1}
    assert spans["differences"]["other"]["char_f1"] == pytest.approx(
        {"difference": 0.4, "low": 0, "high": 0.8, "p_value": 1}
    )
    assert spans["differences"]["mark_everything"]["char_f1"]["low"] == pytest.approx(0.3)
    gaps = score(COMMA_GOLD, COMMA_GOLD, other=SUBMISSION)["differences"]["other"]
    assert [gaps[f"micro_f1/{task}"]["difference"] for task in CLEAN] == [0, 0.5, 0]


def test_the_two_files_may_name_their_labels_differently(score):
    ours, theirs = labels("0", "1", "1", "0", "1"), labels("NOT", "OFF", "OFF", "NOT", "OFF")
    gap = score(LABEL_GOLD, ours, other=theirs)["differences"]["other"]["macro_f1"]
    assert gap == {"difference": 0, "low": 0, "high": 0, "p_value": 1}


def test_the_tables_show_intervals_and_differences(score):
    printed = score(SPAN_GOLD, SPAN_RESULTS, other=SPAN_RESULTS, as_json=False)
    table = " ".join(printed.replace("─", "").split())
    assert "Intervals of other score 95% low 95% high Character F1 0.900 0.800 1.000" in table
    heading = "difference 95% low 95% high p-value Character F1"
    assert f"minus other {heading} 0.000 0.000 0.000 1.000" in table
    assert f"minus mark flagged, the strongest baseline {heading} 0.150 0.000 0.300" in table
    assert "minus mark everything" not in table
    assert "other score the same." in table
    assert "fewer than 30 comments" in table


def test_only_groups_that_are_large_enough_get_intervals(score):
    arguments = BALANCED, right_on(400), "--by=part"
    large, small = score(*arguments, other=right_on(390))["by"].values()
    assert large["intervals"]["macro_f1"] == {"low": 1, "high": 1}
    assert "intervals" not in small
    table = " ".join(score(*arguments, other=right_on(390), as_json=False).split())
    assert "x 0.000 0.000 0.000 1.000 y 1.000 - - -" in table


def test_no_resamples_leaves_only_the_difference_between_files(score):
    assert not {"intervals", "differences"} & score(BALANCED, right_on(8), "--resamples=0").keys()
    scores = score(BALANCED, right_on(400), "--resamples=0", other=right_on(300))
    assert list(scores["differences"]) == ["other"]
    assert scores["differences"]["other"]["micro_f1"] == {"difference": 0.25}


def test_one_comment_gets_no_interval(score):
    files = "text\tspans\nok da\t[3, 4]\n", result_line("ok da", (3, 5))
    assert "intervals" not in score(*files)
    assert "One comment gives no interval." in score(*files, as_json=False)


@pytest.mark.parametrize(
    ("other", "flags", "message"),
    [
        (result_line("ok da"), [], "2 rows, but .*other has 1"),
        (SUBMISSION, [], "other has no spans"),
        (None, ["--resamples=-1"], "--resamples must be from 1 to"),
        (None, ["--resamples=1000001"], "--resamples must be from 1 to"),
    ],
)
def test_a_bad_comparison_is_refused(score, other, flags, message):
    with pytest.raises(OffspanError, match=message):
        score(SPAN_GOLD, SPAN_RESULTS, *flags, other=other)


def test_the_size_limit_holds_for_what_an_archive_unpacks_to(score, monkeypatch):
    stream = io.BytesIO()
    with ZipFile(stream, "w", ZIP_DEFLATED) as archive:
        archive.writestr("pred.tsv", SUBMISSION + "\n" * 2000)
    monkeypatch.setattr(contents, "MAX_FILE_BYTES", 1000)
    with pytest.raises(OffspanError, match=r"pred\.tsv in .* is larger than"):
        score(COMMA_GOLD, stream.getvalue())


@pytest.mark.corpora
def test_marking_everything_scores_50_85_on_the_span_test_file(score):
    lines = [result_line(row.text, (0, len(row.text))) for row in tamil.read_spans("test")]
    scores = score(corpus_file("dosa-tamil/test.tsv").read_bytes(), "".join(lines))
    assert round(100 * scores["char_f1"], 2) == 50.85
    assert scores["baselines"]["mark_everything"]["char_f1"] == scores["char_f1"]


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("language", "expected"),
    [
        ("meitei", (0.290, 0.620)),
        ("bangla", (0.225, 0.598)),
        ("hindi", (0.408, 0.637)),
        ("multi", (0.313, 0.620)),
    ],
)
def test_always_clean_scores_on_the_comma_gold_files(score, language, expected):
    gold = corpus_file(f"comma/gold_{comma.CODES[language]}.tsv")
    rows = [f"{row.id}\t(NAG,NGEN,NCOM)\n" for row in comma.read_comma(language, "test")]
    scores = score(gold.read_bytes(), "".join(["ID\tLabels\n", *rows]))
    for system in (scores, scores["baselines"]["always_clean"]):
        assert (round(system["instance_f1"], 3), round(system["micro_f1"], 3)) == expected
