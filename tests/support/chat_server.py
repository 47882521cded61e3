"""A chat server on the loopback address, which answers as a test tells it to."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.toy import OFFENSIVE_WORDS


def completion(content, finish_reason="stop", **message):
    message = {"role": "assistant", "content": content, **message}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


def by_planted_words(text, body):
    """The task `label` flags both planted words, and a category the word that it is named after."""
    schema = body.get("response_format", {}).get("json_schema", {}).get("schema")
    tasks = schema["properties"] if schema else {"label": {"enum": ["ok", "abusive"]}}
    words = {task: OFFENSIVE_WORDS if task == "label" else [task] for task in tasks}
    labels = {t: tasks[t]["enum"][any(word in text for word in words[t])] for t in tasks}
    return completion(json.dumps(labels))


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        text, server = body["messages"][-1]["content"], self.server
        with server.lock:
            server.texts.append(text)
            server.bodies.append(body)
            server.headers.append({name.lower(): value for name, value in self.headers.items()})
            server.open += 1
            server.most_open = max(server.most_open, server.open)
        is_known = self.path == "/v1/chat/completions"
        reply = server.answer(text, body) if is_known else (404, {"error": "Not found"})
        with server.lock:
            server.open -= 1
        if reply is None:
            return  # It hangs up.
        status, content, *headers = reply
        data = (content if isinstance(content, str) else json.dumps(content)).encode()
        with suppress(OSError):
            self.send_response(status)
            for header in (("Content-Length", len(data)), ("Retry-After-Ms", 1), *headers):
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def chat_server(answer=by_planted_words):
    """The server, with its `url`, and the `texts`, `bodies` and `headers` that it has been sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        vars(server).update(texts=[], bodies=[], headers=[], open=0, most_open=0, answer=answer)
        server.url, server.lock = f"http://127.0.0.1:{server.server_port}/v1", threading.Lock()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
