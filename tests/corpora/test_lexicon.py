import pytest

from offspan.corpora.augmentation import build_lexicon, read_lexicon
from offspan.errors import OffspanError
from offspan.schema import Comment, Span


def marked(text, phrase):
    start = text.index(phrase)
    return Comment("0", text, spans={"offensive": (Span(start, start + len(phrase)),)})


def test_the_lexicon_has_the_words_of_short_phrases_that_are_rare_in_clean_comments():
    annotated = [
        marked("nee oru zork! padam 123 da", "zork! padam 123"),
        marked("yuck is in a long phrase", "yuck is in a long phrase"),
    ]
    clean = [Comment("0", "nalla Padam"), Comment("1", "semma padam")]
    assert build_lexicon(annotated, clean, "offensive", 3) == ["zork"]
    assert build_lexicon(annotated, clean, "offensive", 0) == ["padam", "zork"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_word_list_is_read_however_it_was_saved(tmp_path, encoding):
    path = tmp_path / "words.txt"
    path.write_bytes("zork\r\n\r\n  மொக்கை \r\nwaste  fellow\r\nzork".encode(encoding))
    assert read_lexicon(path) == ["waste fellow", "zork", "மொக்கை"]


@pytest.mark.parametrize(
    ("name", "content"), [("a.txt", "# Mine\nzork  # rude\n"), ("a.csv", "term,note\nzork,rude\n")]
)
def test_a_remark_or_a_header_is_no_term(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert read_lexicon(tmp_path / name) == ["zork"]


def test_an_empty_word_list_is_refused(tmp_path):
    (tmp_path / "words.txt").write_text("\n")
    with pytest.raises(OffspanError, match=r"words\.txt"):
        read_lexicon(tmp_path / "words.txt")
