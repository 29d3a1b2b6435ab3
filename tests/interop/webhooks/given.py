"""The input that a test passes to an oracle. Importing it also keeps every SDK on loopback."""

import json
import sys


def _loopback_only(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if host not in ("127.0.0.1", b"127.0.0.1"):
        raise RuntimeError(f"the SDK tried to reach {host}")


sys.addaudithook(_loopback_only)

INPUT = json.loads(sys.argv[1])
OPTIONS, WORDS = INPUT["options"], INPUT["words"]
BASE = OPTIONS["api_base"]
CALLBACKS, CALLS = INPUT.get("callbacks"), INPUT.get("calls")


def assert_kept(sent, understood, path="body"):
    """A model drops what it does not know, so all that was sent must come out of it again."""
    if isinstance(sent, dict):
        for key, value in sent.items():
            assert key in understood, f"{path}.{key} is unknown to the SDK"
            assert_kept(value, understood[key], f"{path}.{key}")
    elif isinstance(sent, list):
        for item, kept in zip(sent, understood, strict=True):
            assert_kept(item, kept, f"{path}[]")
    else:
        assert sent == understood, f"{path}: {sent!r} became {understood!r}"
