import pytest

from offspan.corpora.comma import first_of_each_id, read_comma
from offspan.errors import OffspanError
from offspan.reading.label_triples import comma_labels
from offspan.schema import Comment
from offspan.tables import read_table

CLEAN = {"aggression": "NAG", "gender": "NGEN", "communal": "NCOM"}
RUDE = {"aggression": "OAG", "gender": "GEN", "communal": "NCOM"}


@pytest.fixture
def gold_file(tmp_path, monkeypatch):
    """Where to write the labels of a Hindi test set of two comments that share an ID."""
    (tmp_path / "comma").mkdir()
    (tmp_path / "comma/test_hin.tsv").write_text("ID\tText\n7.10\taccha\n7.10\tbakwas\n")
    monkeypatch.setenv("OFFSPAN_DATA", str(tmp_path))
    return tmp_path / "comma/gold_hin.tsv"


def test_test_texts_and_gold_labels_are_joined_by_position(gold_file):
    gold_file.write_text("ID\tLabels\n7.10\t(NAG,NGEN,NCOM)\n7.10\t(OAG,GEN,NCOM)\n")
    comments = read_comma("hindi", "test")
    assert comments == [Comment("7.10", "accha", CLEAN), Comment("7.10", "bakwas", RUDE)]
    assert first_of_each_id(comments) == comments[:1]


@pytest.mark.parametrize(
    ("last_row", "message"),
    [
        ("", r"test_hin\.tsv has 2 rows, but .*gold_hin\.tsv has 1"),
        ("7.1\t(NAG,NGEN,NCOM)", r"gold_hin\.tsv, row 3: the ID is '7\.1'"),
        ("7.10\t(NAG,NGEN)", r"gold_hin\.tsv, row 3: .* not three labels"),
        ("7.10\t(NAG,NCOM,NGEN)", r"gold_hin\.tsv, row 3: unknown gender label 'NCOM'"),
    ],
)
def test_a_bad_gold_file_is_refused(gold_file, last_row, message):
    gold_file.write_text(f"ID\tLabels\n7.10\t(NAG,NGEN,NCOM)\n{last_row}\n")
    with pytest.raises(OffspanError, match=message):
        read_comma("hindi", "test")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("ID\tText\n007\t da \n", {}),
        ('id,labels\n007," (oag, Gen ,NCOM) "\n', RUDE),
        ("Labels;Text;ID\nOAG,GEN,NCOM;da;007\n", RUDE),
    ],
)
def test_a_file_may_have_text_or_labels_or_both(tmp_path, content, expected):
    path = tmp_path / "rows.tsv"
    path.write_text(content)
    assert comma_labels(read_table(path, ["ID"])) == [expected]


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("language", "rows"),
    [
        ("meitei", [2_209, 1_000, 1_020]),
        ("bangla", [2_391, 1_000, 967]),
        ("hindi", [4_615, 1_000, 1_002]),
        ("multi", [9_214, 2_997, 2_989]),
    ],
)
def test_published_row_counts(language, rows):
    assert [len(read_comma(language, split)) for split in ("train", "val", "test")] == rows


@pytest.mark.corpora
@pytest.mark.parametrize(("language", "distinct"), [("bangla", 806), ("multi", 2_828)])
def test_published_test_ids_repeat(language, distinct):
    assert len(first_of_each_id(read_comma(language, "test"))) == distinct
