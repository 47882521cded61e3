import hashlib
import re
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from offspan.corpora import comma, span_corpora, tamil
from offspan.corpora import downloads as sources
from offspan.corpora.downloads import PublishedFile, corpus_file
from offspan.errors import OffspanError, as_names

CONTENT = b"ID\tText\n1\tvanakkam\n"


@pytest.fixture
def requested(tmp_path, monkeypatch):
    """Publish four files on loopback, cache them in `tmp_path`, and list the paths asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_response(404 if "gone" in self.path else 200)
            self.end_headers()
            self.wfile.write(b"other" if "changed" in self.path else CONTENT)

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        digest, host = hashlib.sha256(CONTENT).hexdigest(), f"127.0.0.1:{server.server_port}"
        names = ["comma/a.tsv", "comma/b.tsv", "comma/gone.tsv", "comma/changed.tsv"]
        files = {name: PublishedFile(name, digest, f"http://{host}/{name}") for name in names}
        monkeypatch.setattr(sources, "published_files", lambda: files)
        monkeypatch.setattr(sources.pooch, "os_cache", lambda _: tmp_path)
        monkeypatch.delenv("OFFSPAN_DATA", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield paths
        server.shutdown()


def test_a_file_is_downloaded_once_with_progress_on_standard_error(requested, tmp_path, capsys):
    assert corpus_file("comma/a.tsv") == tmp_path / "comma/a.tsv"
    assert corpus_file("comma/a.tsv").read_bytes() == CONTENT
    assert requested == ["/comma/a.tsv"]
    printed = capsys.readouterr()
    assert "B/s" in printed.err
    assert not printed.out


def test_only_the_first_download_shows_the_licence(requested, capsys):
    corpus_file("comma/a.tsv")
    assert "non-commercial" in capsys.readouterr().err
    corpus_file("comma/b.tsv")
    assert "non-commercial" not in capsys.readouterr().err


def test_a_damaged_cached_file_is_replaced(requested):
    corpus_file("comma/a.tsv").write_bytes(b"cut sh")
    assert corpus_file("comma/a.tsv").read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("name", "cause"), [("comma/gone.tsv", "404"), ("comma/changed.tsv", "wrong checksum")]
)
def test_a_failed_download_names_the_url_and_the_place(requested, tmp_path, name, cause):
    with pytest.raises(OffspanError, match=rf"http://127\.0\.0\.1:\d+/{name}.*{cause}") as caught:
        corpus_file(name)
    assert str(tmp_path / name) in str(caught.value)
    assert not any((tmp_path / "comma").iterdir())


def test_the_users_folder_is_used_as_it_is(requested, tmp_path, monkeypatch):
    own = tmp_path / "own/comma/a.tsv"
    own.parent.mkdir(parents=True)
    own.write_text("edited")
    monkeypatch.setenv("OFFSPAN_DATA", str(tmp_path / "own"))
    assert corpus_file("comma/a.tsv").read_text() == "edited"
    with pytest.raises(OffspanError, match=r"own/comma/b\.tsv is missing.*unset OFFSPAN_DATA"):
        corpus_file("comma/b.tsv")
    assert not requested


def test_the_readers_files_are_the_published_ones_and_are_pinned():
    files = [file for corpus in sources.CORPORA.values() for file in corpus.files]
    wanted = {*tamil._LABEL_FILES.values(), *tamil._SPAN_FILES.values()}
    parts = ("train", "dev", "test", "gold")
    wanted |= {f"comma/{part}_{code}.tsv" for part in parts for code in comma.CODES.values()}
    wanted |= {*span_corpora.SEMEVAL_FILES.values(), *span_corpora.VIHOS_FILES.values()}
    wanted |= {"hatecheck/english.csv", "hatecheck/hindi.csv"}
    for corpus in (corpus for corpus in sources.CORPORA.values() if corpus.source):
        named = (corpus.source[key] for key in corpus.source if key.endswith("_file"))
        wanted |= {f"{corpus.name}/{name}" for each in named for name in as_names("", each)}
    assert wanted <= {file.name for file in files} == set(sources.published_files())
    assert all(re.match(r"https://.*/[0-9a-f]{40}/", file.url) for file in files)
