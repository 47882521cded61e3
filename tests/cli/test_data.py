import hashlib
from pathlib import Path

import pytest

from offspan.cli.data import main
from offspan.corpora import downloads as sources
from offspan.errors import OffspanError

NAMES = ["comma/a.tsv", "comma/b.tsv", "dosa-tamil/c.tsv"]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder, and three published files that arrive without any network."""

    def retrieve(url, known_hash, fname, path, progressbar):
        Path(path).mkdir(exist_ok=True)
        Path(path, fname).write_bytes(b"rows")

    digest = hashlib.sha256(b"rows").hexdigest()
    files = {name: sources.PublishedFile(name, digest, f"mock:{name}") for name in NAMES}
    monkeypatch.setattr(sources, "published_files", lambda: files)
    monkeypatch.setattr(sources.pooch, "retrieve", retrieve)
    monkeypatch.setattr(sources.pooch, "os_cache", lambda _: tmp_path)
    monkeypatch.delenv("OFFSPAN_DATA", raising=False)
    return tmp_path


def test_the_list_gives_credit_licence_and_place_and_downloads_nothing(cache, capsys):
    main([])
    listing = capsys.readouterr().out
    assert "Kumar et al. (2021)" in listing
    assert "non-commercial" in listing
    assert f"{cache / 'comma'} (0 of 2 files present)" in listing


@pytest.mark.parametrize(("corpora", "expected"), [([], NAMES), (["dosa-tamil"], NAMES[2:])])
def test_download_fetches_the_named_corpora_or_all(cache, corpora, expected):
    main(["--download", *corpora])
    assert sorted(cache.glob("*/*")) == [cache / name for name in expected]


def test_verify_passes_over_a_corpus_that_was_never_fetched(cache, capsys):
    main(["--download", "comma"])
    main(["--verify"])
    assert "All 2 files match" in capsys.readouterr().out


def test_verify_names_each_changed_or_missing_file(cache):
    main(["--download"])
    (cache / "comma/a.tsv").write_text("edited")
    (cache / "comma/b.tsv").unlink()
    with pytest.raises(OffspanError, match=r"a\.tsv has changed.*\n.*b\.tsv is missing"):
        main(["--verify"])


def test_verify_fails_when_there_is_nothing_to_verify(cache):
    with pytest.raises(OffspanError, match="holds no corpus"):
        main(["--verify"])


@pytest.mark.corpora
def test_the_real_corpora_match_their_checksums(capsys):
    main(["--verify"])
    assert "All 96 files match" in capsys.readouterr().out
