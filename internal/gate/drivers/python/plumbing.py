"""What the gate's Python drivers share: the lines of the protocol, its values, and a thread for each blocking connection."""

from __future__ import annotations

import calendar
import contextlib
import json
import os
import queue
import sys
import threading
import traceback
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from typing import Any

Data = Any  # a JSON object
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)

handles: dict[str, Any] = {}  # the library's connections and channels
output = threading.Lock()


class Unsupported(Exception):
    """The library has no way to be asked this."""


@contextlib.contextmanager
def importing(library: str) -> Iterator[None]:
    try:
        yield
    except ImportError as missing:
        sys.exit(f"{sys.executable} cannot import {library} ({missing}): install it, or put another python3 first on PATH")


def send(message: Data) -> None:
    line = json.dumps(message, default=repr) + "\n"
    with output:
        sys.stdout.write(line)
        sys.stdout.flush()


def emit(event: str, on: str, via: str, data: Data) -> None:
    send({"event": event, "on": on, "via": via, "data": data})


def succeed(call: Data, result: Data) -> None:
    send({"id": call["id"], "result": result})


def fail(call: Data, error: BaseException) -> None:
    send({"id": call["id"], "error": describe(error)})


def describe(error: BaseException | None) -> Data:
    text = getattr(error, "reply_text", None) or repr(error)
    return {"code": getattr(error, "reply_code", None), "text": text, "unsupported": isinstance(error, Unsupported)}


def to_time(seconds: str) -> datetime:
    try:
        return EPOCH + timedelta(seconds=int(seconds))
    except OverflowError as error:
        raise Unsupported(f"a datetime cannot hold {seconds}") from error


def to_table(typed: Data) -> dict[str, Any]:
    return {key: to_value(item) for key, item in typed.items()}


def to_value(typed: Data) -> Any:
    ((kind, value),) = typed.items()
    if kind == "array":
        return [to_value(item) for item in value]
    if kind in ("bool", "string", "void"):
        return value
    parsers: Data = {"table": to_table, "timestamp": to_time, "bytes": b64decode, "decimal": Decimal, "float32": float, "float64": float}
    return parsers.get(kind, int)(value)


def from_value(value: Any) -> Data:
    if isinstance(value, Mapping):
        return {"table": {key: from_value(item) for key, item in value.items()}}
    if isinstance(value, list):
        return {"array": [from_value(item) for item in value]}
    if isinstance(value, datetime):
        return {"timestamp": str(calendar.timegm(value.utctimetuple()))}
    if isinstance(value, (bytes, bytearray)):
        return {"bytes": b64encode(value).decode()}
    if value is None or isinstance(value, (bool, str)):
        return {"void" if value is None else "bool" if isinstance(value, bool) else "string": value}
    if isinstance(value, int):
        return {"number": str(int(value))}
    return {"decimal" if isinstance(value, Decimal) else "float64": str(value)}


def keywords(members: Data, renamed: Mapping[str, str]) -> Data:
    """Turns a call's arguments, or the properties among them, into Python's."""
    parsers: Data = {
        "arguments": to_table, "headers": to_table, "body": b64decode, "timestamp": int, "properties": lambda inner: keywords(inner, renamed),
    }
    return {
        renamed.get(name, name.replace("-", "_")): parsers[name](value) if name in parsers else value
        for name, value in members.items() if name != "outcome"
    }


def dashed(fields: Data) -> Data:
    return {name.replace("_", "-"): value for name, value in fields.items()}


def content(fields: Data, properties: Data, body: bytes) -> Data:
    """Makes a message of the protocol from the fields of a method and the properties, both under Python's names."""
    plain = dashed(properties)
    plain["headers"] = from_value(plain.get("headers") or {})["table"]
    (plain["timestamp"],) = from_value(plain.get("timestamp") or 0).values()
    return {**dashed(fields), "properties": plain, "body": b64encode(body).decode()}


class Worker(threading.Thread):
    """Owns one blocking connection, which only ever runs on this thread."""

    def __init__(self, name: str) -> None:
        super().__init__(name=name, daemon=True)
        self.inbox: queue.SimpleQueue[Data] = queue.SimpleQueue()

    def perform(self, call: Data) -> None:
        """Makes the call, and answers it."""
        raise NotImplementedError

    def listen(self) -> None:
        """Has the library report events, and returns once there is a call in the inbox or the connection has ended."""
        raise NotImplementedError

    def wake(self) -> None:
        """Tells listen, from another thread, that there is a call in the inbox."""
        raise NotImplementedError

    def run(self) -> None:
        while True:
            self.perform(self.inbox.get())
            self.listen()


workers: dict[str, Worker] = {}  # by the names of their connections and channels


def hand_over(call: Data, hire: Callable[[str], Worker] | None) -> bool:
    """Gives the call to the worker of its connection, if there is one. A connection.open gets a new worker from hire."""
    worker = workers.get(call.get("on"))
    if call["call"] == "connection.open" and hire:
        worker = hire(call["as"])
        worker.start()
    if worker:
        workers[call.get("as", call.get("on"))] = worker
        worker.inbox.put(call)
        with contextlib.suppress(Exception):  # only an open connection needs waking
            worker.wake()
    return worker is not None


def crash(failure: threading.ExceptHookArgs) -> None:
    traceback.print_exception(failure.exc_type, failure.exc_value, failure.exc_traceback)
    os._exit(1)


def serve(library: str, version: str, styles: list[Data], take: Callable[[Data], None], loop: Callable[[], None] | None = None) -> None:
    """Says hello and passes each call to take, while the library's event loop runs on a thread of its own."""
    send({"protocol": 1, "library": library, "version": version, "styles": styles})
    threading.excepthook = crash
    threading.Thread(target=loop, daemon=True).start()
    for line in sys.stdin.buffer:
        take(json.loads(line))
    os._exit(0)
