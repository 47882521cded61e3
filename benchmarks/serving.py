"""`offspan serve` under load, with Tamil comments and with spans."""

import argparse
import asyncio
import json
import random
import re
import resource
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import psutil
import uvloop

import offspan
from benchmarks.http_load import Load, Tally
from benchmarks.measuring import print_table, spread
from offspan.corpora.tamil import corpus_splits

_JOBS = ("light", "reloads", "int8", "latency", "overload_light", "overload_int8")
_MINILM = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_CONNECTIONS = 32
_OVERLOAD_CONNECTIONS = 3000  # well over what the queue holds
_CHECKED_COMMENTS = 2000
_RELOADS = 20


class Server(NamedTuple):
    """A running service."""

    port: int
    process: psutil.Process


def main() -> None:
    """Run the chosen jobs, or all."""
    options = _options()
    texts = [comment.text for split in corpus_splits().labelled.values() for comment in split]
    random.Random(0).shuffle(texts)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 8192), most_files))
    peer = [sys.executable, "-m", "benchmarks.serving_peers", f"--encoder={options.encoder}"]
    pipelines = {f"`pipeline`, `{kind}` route": [*peer, kind] for kind in ("def", "async")}
    light_peers = {
        "An empty FastAPI route": [*peer, "empty"],
        "`offspan serve --shadow`": [*_serving(options.light), f"--shadow={options.light}"],
        **{path: [path, "serve", options.light, "--port=0"] for path in options.against},
    }
    jobs: dict[str, Callable[[Sequence[str], argparse.Namespace], None]] = {
        "light": partial(_rates, options.light, light_peers),
        "reloads": _reloads,
        "int8": partial(_rates, options.int8, pipelines),
        "latency": _latency,
        "overload_light": partial(_overload, options.light, options.overload_light_comments),
        "overload_int8": partial(_overload, options.int8, 1),
    }
    for job in options.jobs:
        jobs[job](texts, options)


def _rates(
    model: str, peers: Mapping[str, list[str]], texts: Sequence[str], options: argparse.Namespace
) -> None:
    commands = {"`offspan serve`": _serving(model), **peers}
    tallies: dict[str, list[Tally]] = {name: [] for name in commands}
    with ExitStack() as stack:
        loads = {n: Load(stack.enter_context(_started(c)).port, texts) for n, c in commands.items()}
        for seconds in (options.seconds / 4, *[options.seconds] * options.rounds):
            for name, load in loads.items():
                tallies[name].append(tally := uvloop.run(load.closed(_CONNECTIONS, seconds)))
                if tally.statuses.keys() != {200}:
                    sys.exit(f"{name} answered {dict(tally.statuses)}")
    ours = tallies["`offspan serve`"][1:]
    rows = [
        [
            name,
            spread(tally.rate for tally in own),
            spread(1000 * quantiles(tally.latencies, n=100)[-1] for tally in own),
            spread((a.rate / b.rate for a, b in zip(ours, own, strict=True)), "×")
            * (name in peers),
        ]
        for name, (_, *own) in tallies.items()
    ]
    header = ["", "Requests/s", "99th percentile, ms", "offspan's rate against this"]
    print_table(f"**{_CONNECTIONS} connections** to {model}", header, rows)


def _reloads(texts: Sequence[str], options: argparse.Namespace) -> None:
    texts, rows = texts[:_CHECKED_COMMENTS], []
    with TemporaryDirectory() as home:
        link, folders = Path(home, "live"), [Path(options.light).absolute(), Path(home, "other")]
        offspan.load(options.light, threshold=0.9).save(folders[1])
        models = map(offspan.load, folders)
        labels = {m.fingerprint: [result.labels for result in m.label(texts)] for m in models}

        def is_right(place: int, body: bytes) -> bool:
            reply = json.loads(body)
            return bool(reply["results"][0]["labels"] == labels[reply["model"]][place])

        def point_at(number: int) -> None:
            Path(home, "next").symlink_to(folders[number % 2])
            Path(home, "next").replace(link)

        for workers in (1, 2):
            point_at(0)
            with _started([*_serving(str(link)), f"--workers={workers}"]) as server:
                load, tallies, megabytes = Load(server.port, texts, is_right), [], []
                for number in range(_RELOADS + 1):
                    point_at(number)
                    tallies += uvloop.run(_reload(server, load, number))
                    processes = [server.process, *server.process.children()]
                    megabytes.append(sum(each.memory_info().rss for each in processes) / 1e6)
            statuses = sum((tally.statuses for tally in tallies), Counter())
            counts = [workers, statuses.total(), statuses.total() - statuses[200]]
            counts.append(sum(tally.wrong for tally in tallies))
            counts.append(round(1000 * max(max(tally.latencies, default=0) for tally in tallies)))
            memory = ", ".join(f"{each:.0f}" for each in megabytes[::5])
            rows.append([*(f"{count:,}" for count in counts), memory])
    header = ["Workers", "Requests", "Failed", "Wrong", "Slowest, ms", "MB after 0, 5, ... reloads"]
    print_table(f"**{_RELOADS} reloads** under {_CONNECTIONS} connections", header, rows)


async def _reload(server: Server, load: Load, number: int) -> list[Tally]:
    """Keep up the load until the server has done this many reloads, and ask for the last one."""

    def is_done() -> bool:
        with closing(HTTPConnection("127.0.0.1", server.port)) as connection:
            connection.request("GET", "/health")
            health = json.load(connection.getresponse())
        if health["reload_error"]:
            sys.exit(health["reload_error"])
        return bool(health["reloads"] == number)

    if number:
        asyncio.get_running_loop().call_later(0.05, server.process.send_signal, signal.SIGHUP)
    tallies = [await load.closed(_CONNECTIONS, 0.5)]
    while not is_done():
        tallies.append(await load.closed(_CONNECTIONS, 0.5))
    return tallies


def _latency(texts: Sequence[str], options: argparse.Namespace) -> None:
    rows = []
    for path in (options.light, options.int8):
        model, comments, served, called = offspan.load(path), cycle(texts), [], []
        with _started(_serving(path)) as server:
            load = Load(server.port, texts)
            # Short turns with the same comments, since the machine's speed drifts.
            for _ in range(5 * options.rounds):
                over_http = uvloop.run(load.closed(1, options.seconds / 10)).latencies
                in_python = []
                for _ in over_http:
                    started = time.perf_counter()
                    model.explain(next(comments))
                    in_python.append(time.perf_counter() - started)
                served.append(1000 * median(over_http))
                called.append(1000 * median(in_python))
        added = [http - python for http, python in zip(served, called, strict=True)]
        rows.append([path, spread(called), spread(served), f"{median(added):.2f}"])
    print_table("**One connection**, median ms", ["", "Python", "HTTP", "Added"], rows)


def _overload(model: str, size: int, texts: Sequence[str], options: argparse.Namespace) -> None:
    texts = texts[:_CHECKED_COMMENTS]
    expected = [_gist(result.to_dict()) for result in offspan.load(model).explain(texts)]

    def is_right(place: int, body: bytes) -> bool:
        found, wanted = (
            list(map(_gist, json.loads(body)["results"])),
            expected[place : place + size],
        )
        return len(found) == len(wanted) and all(
            exact == wanted_exact and abs(score - wanted_score) < 1e-4
            for (exact, score), (wanted_exact, wanted_score) in zip(found, wanted, strict=True)
        )

    async def overload(rate: float) -> tuple[Tally, list[float]]:
        run = asyncio.create_task(load.at_rate(rate, _OVERLOAD_CONNECTIONS, seconds))
        megabytes = []
        for _ in range(5):
            await asyncio.sleep(seconds / 5)
            megabytes.append(server.process.memory_info().rss / 1e6)
        return await run, megabytes

    seconds = options.overload_seconds
    with _started(_serving(model)) as server:
        load = Load(server.port, texts, is_right, size)
        uvloop.run(load.closed(_CONNECTIONS, options.seconds / 4))
        capacity = uvloop.run(load.closed(_CONNECTIONS, options.seconds)).rate
        tally, megabytes = uvloop.run(overload(2 * capacity))
    row = {
        "Comments in a request": str(size),
        "Capacity/s": f"{capacity:,.0f}",
        "Sent/s": f"{tally.statuses.total() / seconds:,.0f}",
        "Served/s": f"{tally.rate:,.0f}",
        "Statuses": ", ".join(f"{s}: {count:,}" for s, count in sorted(tally.statuses.items())),
        "Wrong answers": str(tally.wrong),
        "Median ms of a 200": f"{1000 * median(tally.latencies):,.0f}",
        "MB after each fifth": ", ".join(f"{each:.0f}" for each in megabytes),
    }
    print_table(f"**Overload** of {model} for {seconds:g} s", list(row), [list(row.values())])


def _gist(result: Mapping[str, Any]) -> tuple[object, float]:
    """What must be equal, and a probability, whose last digits may depend on the batch."""
    spans = [(span["start"], span["end"]) for span in result["spans"]]
    first_task = next(iter(result["scores"].values()))
    return (result["text"], result["labels"], spans), next(iter(first_task.values()))


def _serving(model: str) -> list[str]:
    return [sys.executable, "-m", "offspan", "serve", model, "--port=0"]


@contextmanager
def _started(command: Sequence[str]) -> Iterator[Server]:
    said = ""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or ():
                said += line
                if address := re.search(r"http://127\.0\.0\.1:(\d+)", line):
                    yield Server(int(address[1]), psutil.Process(process.pid))
                    return
            sys.exit(f"The server did not start:\n{said}")
        finally:
            process.terminate()


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("light", help="the folder of a light model")
    parser.add_argument(
        "int8", nargs="?", help="the folder of an int8 export, for the jobs with one"
    )
    parser.add_argument(
        "--against", nargs="+", default=[], help="other `offspan` programs, for the job `light`"
    )
    parser.add_argument("--encoder", default=_MINILM, help="that export's encoder")
    parser.add_argument("--jobs", nargs="+", choices=_JOBS, default=_JOBS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=5, help="of a round")
    parser.add_argument("--overload_seconds", type=float, default=600)
    parser.add_argument(
        "--overload_light_comments",
        type=int,
        default=8,
        help="in each request. With 1, the light model's rate is limited by HTTP itself",
    )
    options = parser.parse_args()
    if not options.int8 and {"int8", "latency", "overload_int8"} & set(options.jobs):
        parser.error("these jobs need an int8 export. Name one, or pass --jobs light reloads")
    return options


if __name__ == "__main__":
    main()
