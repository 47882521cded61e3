"""The plain FastAPI services that `offspan serve` is compared with."""

import argparse
import socket
import sys
from typing import Any

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel


class Texts(BaseModel):
    """A request's body."""

    texts: list[str]


def main() -> None:
    """Serve on a free port, with the settings of uvicorn that `offspan serve` has."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=("empty", "def", "async"))
    parser.add_argument("--encoder", help="the pipeline's, which gets a head with random weights")
    options, app = parser.parse_args(), FastAPI()
    if options.kind != "empty":
        from transformers import pipeline

        classify = pipeline("text-classification", options.encoder, device="cpu", truncation=True)

    async def empty() -> dict[str, Any]:
        return {}

    def in_a_thread(body: Texts) -> Any:
        return classify(body.texts)

    async def in_the_loop(body: Texts) -> Any:
        return classify(body.texts)

    routes: dict[str, Any] = {"empty": empty, "def": in_a_thread, "async": in_the_loop}
    app.post("/v1/explain")(routes[options.kind])
    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    config = uvicorn.Config(
        app, access_log=False, log_level="error", proxy_headers=False, server_header=False
    )
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main()
