"""Loading by `owner/name`, with the Hub's own client against a small Hub on this machine."""

import hashlib
import json
import os
import socket
import subprocess
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import unquote, urlsplit

import pytest

from offspan import load
from tests.support.released import write_model_folder

COMMIT = "a" * 40
TEXT = "semma zork padam"
PROGRAM = f"""
import sys, offspan
sys.modules["torch"] = sys.modules["transformers"] = None  # as in the slim install
for name in sys.argv[1:]:
    try:
        print(offspan.load(name).explain({TEXT!r})[0].to_dict())
    except offspan.OffspanError as error:
        print(error)
"""


class Hub(BaseHTTPRequestHandler):
    """Serves the folders in `hub/owner`."""

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        owner, name, kind, _, *file = path.removeprefix("/api/models").split("/")[1:]
        folder = Path("hub", owner, name)
        if not folder.is_dir():
            return self.reply(404, b"", {"X-Error-Code": "RepoNotFound"})
        files = {each.name: each.read_bytes() for each in folder.iterdir()}
        if kind == "resolve" and file[0] not in files:
            return self.reply(404, b"", {"X-Error-Code": "EntryNotFound"})
        if kind == "resolve":
            return self.reply(200, files[file[0]], {"ETag": digest(files[file[0]])})
        tree = [
            {"type": "file", "path": k, "size": len(v), "oid": digest(v)} for k, v in files.items()
        ]
        about = {"id": name, "sha": COMMIT, "siblings": [{"rfilename": each} for each in files]}
        return self.reply(200, json.dumps(tree if kind == "tree" else about).encode(), {})

    do_HEAD = do_GET  # noqa: N815

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {
            "X-Repo-Commit": COMMIT,
            "Content-Length": len(body),
            **headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def log_message(self, *args):
        pass


def digest(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture
def from_hub():
    def answers(*names, offline=False, port=None):
        environment = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{port or server.server_port}",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
            "HF_HOME": str(Path("cache").resolve()),
            "HF_HUB_CACHE": str(Path("cache").resolve()),
            "HF_HUB_OFFLINE": str(int(offline)),
            "HF_HUB_DISABLE_TELEMETRY": "1",
        }
        command = [sys.executable, "-X", "utf8", "-c", PROGRAM, *names]
        ended = subprocess.run(command, env=environment, encoding="utf-8", capture_output=True)
        assert (ended.returncode, "Retrying" in ended.stderr) == (0, False), ended.stderr
        return ended.stdout.splitlines()

    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield answers
        server.shutdown()


def test_a_folder_on_the_hub_loads_without_torch_and_later_without_a_network(from_hub, light):
    load(light("spans_zero_shot") / "model").save("hub/me/light")
    load(write_model_folder("3/onnx")).save("hub/me/onnx")
    Path("hub/me/light/own.py").write_text("open('ran', 'w')")
    names = ("me/light", "me/onnx")
    expected = [str(load(f"hub/{name}").explain(TEXT)[0].to_dict()) for name in names]
    assert from_hub(*names) == from_hub(*names, offline=True) == expected
    assert not list(Path("cache").rglob("*.py"))


def test_with_the_hub_out_of_reach_a_mistyped_path_is_refused_and_a_cached_model_loads(from_hub):
    load(write_model_folder("3/light")).save("hub/me/light")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        (expected,) = from_hub("me/light")
        cached, mistyped = from_hub("me/light", "comma/model", port=refusing.getsockname()[1])
    assert cached == expected
    assert mistyped.startswith("There is no folder comma/model")


def test_other_names_get_a_short_error_and_no_code_runs(from_hub):
    load(write_model_folder("3/light")).save("hub/me/code")
    settings = json.loads((file := Path("hub/me/code/offspan.json")).read_bytes())
    settings["spans"]["methods"]["token"]["decoder"] = {"name": "own.Decoder"}
    file.write_text(json.dumps(settings))
    Path("hub/me/code/own.py").write_text("open('ran', 'w')")
    Path("hub/me/theirs").mkdir()
    code, theirs, missing = from_hub("me/code", "me/theirs", "me/missing")
    assert "--allow own.Decoder" in code
    assert theirs.startswith("This needs torch")
    assert missing.startswith("There is no folder me/missing, and the Hugging Face Hub")
    assert not Path("ran").exists()
