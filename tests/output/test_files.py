import os
import stat
from pathlib import Path

import pytest

from offspan import OffspanError
from offspan.output.files import check_output, replacing, write_text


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


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444, 0o664], ids=oct)
def test_a_replaced_file_keeps_its_mode_and_its_draft_is_private(tmp_path, mode):
    path = tmp_path / "results.jsonl"
    path.touch()
    path.chmod(mode)
    with replacing(path) as draft:
        draft.write_text("new")
        assert stat.S_IMODE(draft.stat().st_mode) == 0o600
    assert (path.read_text(), stat.S_IMODE(path.stat().st_mode)) == ("new", mode)


def test_a_link_stays_and_its_target_is_written():
    Path("link").symlink_to("target")
    write_text(Path("missing/../link"), "new")
    assert Path("link").is_symlink()
    assert Path("target").read_text() == "new"
    assert not Path("missing").exists()


def test_a_named_pipe_is_written_and_not_replaced():
    os.mkfifo(pipe := Path("pipe"))
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text(pipe, "new")
        assert reader.read() == "new"
    assert pipe.is_fifo()


def test_a_file_that_the_shell_opened_is_appended_to(capfd):
    os.write(1, b"old ")
    write_text(Path("/dev/stdout"), "new")
    assert capfd.readouterr().out == "old new"
    with Path("all").open("a") as file:
        print("old", file=file, flush=True)
        write_text(Path(f"/dev/fd/{file.fileno()}"), "new")
    assert Path("all").read_text() == "old\nnew"


@pytest.mark.parametrize("name", ["file/out.csv", "folder", "x" * 300], ids=len)
def test_an_error_names_the_output(name):
    Path("file").touch()
    Path("folder").mkdir()
    with pytest.raises(OffspanError, match=f"Cannot write {name}: ") as refusal:
        write_text(Path(name), "new")
    assert "draft" not in str(refusal.value)
    assert sorted(path.name for path in Path().rglob("*")) == ["file", "folder"]


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("in.csv", "the input"),
        ("new/../in.csv", "the input"),
        ("link.csv", "the input"),
        ("new/../model/offspan.json", "a file of model"),
        ("model/vocab.txt", "a file of model"),
    ],
)
def test_an_output_is_refused_by_the_file_that_it_really_names(output, cause):
    Path("model").mkdir()
    for name in ("in.csv", "model/offspan.json", "model/vocab.txt", "model/results.jsonl"):
        Path(name).touch()
    Path("link.csv").symlink_to("in.csv")
    reads = [Path("in.csv"), Path("model")]
    with pytest.raises(OffspanError, match=cause):
        check_output(Path(output), reads)
    for harmless in ("out.csv", "model/results.jsonl", os.devnull):
        check_output(Path(harmless), [*reads, Path(os.devnull)])
