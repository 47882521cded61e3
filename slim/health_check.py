"""The Docker image's health check. It asks at the port that the container's command names."""

import argparse
import sys
from http.client import HTTPConnection
from pathlib import Path


def check(command: list[str]) -> bool:
    """Whether the service that was started with this command is ready."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--port", type=int, default=8000)
    connection = HTTPConnection("127.0.0.1", parser.parse_known_args(command)[0].port, timeout=20)
    connection.request("GET", "/health", headers={"Connection": "close"})
    return connection.getresponse().status == 200


if __name__ == "__main__":
    # Process 1 is the service, or with `docker run --init` a program that has its whole command.
    words = Path("/proc/1/cmdline").read_text().split("\0")
    sys.exit(not check([word for word in words if word != "--"]))
