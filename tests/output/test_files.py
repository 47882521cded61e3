import pytest

from offspan.output.files import replacing, write_text


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / "scores.json"
    path.write_text("old")
    with replacing(path) as draft:
        draft.write_text("new")
        assert draft.parent == tmp_path
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_write_leaves_no_trace(tmp_path):
    def write_half(path):
        with replacing(path) as draft:
            draft.write_text("ne")
            raise KeyboardInterrupt

    path = tmp_path / "scores.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_half(path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_text_becomes_an_ordinary_utf8_file(tmp_path):
    path, ordinary = tmp_path / "new" / "page.html", tmp_path / "ordinary"
    ordinary.touch()
    write_text(path, "படம்\r\n")
    assert path.read_bytes() == "படம்\r\n".encode()
    assert path.stat().st_mode == ordinary.stat().st_mode
