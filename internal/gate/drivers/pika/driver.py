"""The gate's driver for pika 1.2 and later, with SelectConnection and with BlockingConnection."""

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
from datetime import datetime, timedelta, timezone
from decimal import Decimal
from functools import partial
from typing import Any

try:
    import pika
    from pika import exceptions
    from pika.adapters.select_connection import IOLoop
except ImportError as missing:
    sys.exit(f"{sys.executable} cannot import pika ({missing}): install it, or put another python3 first on PATH")

Data = Any  # a JSON object
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
RENAMED = {"type": "exchange_type", "no-ack": "auto_ack", "global": "global_qos"}
UNANSWERED = {"basic.publish", "basic.ack", "basic.nack", "basic.reject"}
INEXPRESSIBLE = (NotImplementedError, OverflowError, exceptions.DuplicateGetOkCallback)

output = threading.Lock()
loop = IOLoop()
handles: dict[str, Any] = {}  # the library's connections and channels
inboxes: dict[str, queue.SimpleQueue[Data]] = {}  # for each blocking handle, its connection's calls
owners: dict[str, str] = {}  # for each handle, its connection's name
waiting: dict[int, Data] = {}  # asynchronous calls whose callback has not run


def send(message: Data) -> None:
    with output:
        print(json.dumps(message, default=repr), flush=True)


def emit(event: str, on: str, via: str, data: Data) -> None:
    send({"event": event, "on": on, "via": via, "data": data})


def describe(error: BaseException) -> Data:
    return {"code": getattr(error, "reply_code", None), "text": getattr(error, "reply_text", None) or repr(error)}


def fail(call: Data, error: BaseException) -> None:
    waiting.pop(call["id"], None)
    send({"id": call["id"], "error": {**describe(error), "unsupported": isinstance(error, INEXPRESSIBLE)}})


def succeed(call: Data, result: Data) -> None:
    waiting.pop(call["id"], None)
    send({"id": call["id"], "result": result})


def to_value(typed: Data) -> Any:
    ((kind, value),) = typed.items()
    if kind == "table":
        return {key: to_value(item) for key, item in value.items()}
    if kind == "array":
        return [to_value(item) for item in value]
    if kind == "timestamp":
        return EPOCH + timedelta(seconds=int(value))
    if kind in ("bool", "string", "void"):
        return value
    parsers: Data = {"bytes": b64decode, "decimal": Decimal, "float32": float, "float64": float}
    return parsers.get(kind, int)(value)


def from_value(value: Any) -> Data:
    if isinstance(value, dict):
        return {"table": {key: from_value(item) for key, item in value.items()}}
    if isinstance(value, list):
        return {"array": [from_value(item) for item in value]}
    if isinstance(value, datetime):
        return {"timestamp": str(calendar.timegm(value.utctimetuple()))}
    if isinstance(value, bytes):
        return {"bytes": b64encode(value).decode()}
    if value is None or isinstance(value, (bool, str)):
        return {"void" if value is None else "bool" if isinstance(value, bool) else "string": value}
    if isinstance(value, int):
        return {"number": str(int(value))}
    return {"decimal" if isinstance(value, Decimal) else "float64": str(value)}


def fields(method: Any) -> Data:
    return {name.replace("_", "-"): value for name, value in vars(method).items()}


def content(method: Any, properties: Any, body: bytes) -> Data:
    if method is None:
        return {"empty": True}
    plain = fields(properties)
    plain["headers"] = from_value(properties.headers or {})["table"]
    plain["timestamp"] = str(properties.timestamp or 0)
    return {**fields(method), "properties": plain, "body": b64encode(body).decode()}


def keywords(call: Data) -> Data:
    """Turns a call's arguments into those of the channel method of the same name."""
    named = {RENAMED.get(name, name.replace("-", "_")): value for name, value in call["args"].items()}
    named.pop("outcome", None)
    if "arguments" in named:
        named["arguments"] = to_value({"table": named["arguments"]})
    if call["call"] == "basic.publish":
        plain = {name.replace("-", "_"): value for name, value in named["properties"].items()}
        for name, convert in (("headers", lambda table: to_value({"table": table})), ("timestamp", int)):
            if name in plain:
                plain[name] = convert(plain[name])
        named.update(properties=pika.BasicProperties(**plain), body=b64decode(named["body"]))
    if call["call"] == "basic.consume":
        named["on_message_callback"] = lambda _, *message: emit(
            "basic.deliver", call["on"], "callback", {**content(*message), "call": call["id"]}
        )
    return named


def method_of(call: Data) -> Any:
    return getattr(handles[call["on"]], call["call"].replace(".", "_").replace("connection_", ""))


def parameters(call: Data) -> Any:
    heartbeat = call["args"]["heartbeat"]
    return pika.URLParameters(call["args"]["url"] + (f"?heartbeat={heartbeat}" if heartbeat else ""))


def adopt_connection(name: str, connection: Any) -> None:
    handles[name] = connection
    connection.add_on_connection_blocked_callback(lambda _, frame: emit("connection.blocked", name, "callback", fields(frame.method)))
    connection.add_on_connection_unblocked_callback(lambda _, frame: emit("connection.unblocked", name, "callback", {}))


def adopt_channel(name: str, channel: Any) -> None:
    handles[name] = channel
    channel.add_on_return_callback(lambda _, *message: emit("basic.return", name, "callback", content(*message)))
    channel.add_on_cancel_callback(lambda frame: emit("basic.cancel", name, "callback", fields(frame.method)))


def closed(event: str, name: str, _: Any, reason: BaseException) -> None:
    """The asynchronous style has no error callbacks: a handle's close callback ends its calls."""
    emit(event, name, "callback", describe(reason))
    asked = isinstance(reason, (exceptions.ChannelClosedByClient, exceptions.ConnectionClosedByClient))
    for call in [call for call in waiting.values() if name in (call.get("on"), call.get("as"))]:
        if asked and call["call"].endswith(".close"):
            succeed(call, {})
        else:
            fail(call, reason)


def channel_opened(call: Data, channel: Any) -> None:
    def confirmed(frame: Any) -> None:
        emit("confirm", call["as"], "callback", {**fields(frame.method), "acked": isinstance(frame.method, pika.spec.Basic.Ack)})

    def empty(_: Any) -> None:
        succeed(next(get for get in waiting.values() if get.get("on") == call["as"] and get["call"] == "basic.get"), {"empty": True})

    adopt_channel(call["as"], channel)
    channel.add_callback(empty, [pika.spec.Basic.GetEmpty], one_shot=False)
    if call["args"]["confirm"]:
        channel.confirm_delivery(confirmed, lambda _: succeed(call, {}))
    else:
        succeed(call, {})


def perform_select(call: Data) -> None:
    name = call["call"]
    waiting[call["id"]] = call
    if name == "connection.open":
        opened, refused = lambda _: succeed(call, {}), lambda _, error: fail(call, error)
        ended = partial(closed, "connection.closed", call["as"])
        adopt_connection(call["as"], pika.SelectConnection(parameters(call), opened, refused, ended, custom_ioloop=loop))
    elif name == "channel.open":
        channel = handles[call["on"]].channel(on_open_callback=partial(channel_opened, call))
        channel.add_on_close_callback(partial(closed, "channel.closed", call["as"]))
    elif name.endswith(".close"):
        handles[call["on"]].close()
    elif name == "basic.get":
        method_of(call)(**keywords(call), callback=lambda _, *message: succeed(call, content(*message)))
    elif name in UNANSWERED:
        method_of(call)(**keywords(call))
        succeed(call, {})
    elif name == "ping":
        succeed(call, {})
    else:
        method_of(call)(**keywords(call), callback=lambda frame: succeed(call, fields(frame.method)))


def publish_blocking(call: Data) -> None:
    acked = True
    try:
        method_of(call)(**keywords(call))
    except (exceptions.UnroutableError, exceptions.NackError) as refusal:
        acked = isinstance(refusal, exceptions.UnroutableError)
        for returned in refusal.messages:
            emit("basic.return", call["on"], "exception", content(returned.method, returned.properties, returned.body))
    if call["args"]["outcome"]:
        emit("outcome", call["on"], "basic_publish", {"call": call["id"], "acked": acked})


def perform_blocking(call: Data) -> None:
    name, result = call["call"], {}
    if name == "connection.open":
        adopt_connection(call["as"], pika.BlockingConnection(parameters(call)))
    elif name == "channel.open":
        adopt_channel(call["as"], handles[call["on"]].channel())
        if call["args"]["confirm"]:
            handles[call["as"]].confirm_delivery()
    elif name.endswith(".close"):
        handles[call["on"]].close()
    elif name == "basic.get":
        result = content(*method_of(call)(**keywords(call)))
    elif name == "basic.publish":
        publish_blocking(call)
    else:
        reply = method_of(call)(**keywords(call))
        result = fields(reply.method) if hasattr(reply, "method") else {}
    succeed(call, result)


def attempt(perform: Any, call: Data) -> None:
    try:
        perform(call)
    except Exception as error:  # noqa: BLE001 - whatever the library raises is what the application sees
        fail(call, error)


def serve_blocking(name: str) -> None:
    """Owns one BlockingConnection, which only ever runs on this thread."""
    while True:
        if name in handles and handles[name].is_open and inboxes[name].empty():
            try:
                handles[name].process_data_events(time_limit=None)
            except Exception as error:  # noqa: BLE001 - as above
                emit("connection.closed", name, "process_data_events", describe(error))
        else:
            attempt(perform_blocking, inboxes[name].get())


def read_calls() -> None:
    for line in sys.stdin.buffer:
        call = json.loads(line)
        owner = owners.get(call.get("on"), call.get("as"))
        if "as" in call:
            owners[call["as"]] = owner
        if call["args"].get("style") == "blocking":
            inboxes[owner] = queue.SimpleQueue()
            threading.Thread(target=serve_blocking, args=(owner,), daemon=True).start()
        if owner in inboxes:
            inboxes[owner].put(call)
            with contextlib.suppress(Exception):  # only an open connection needs waking
                handles[owner].add_callback_threadsafe(lambda: None)
        else:
            loop.add_callback_threadsafe(partial(attempt, perform_select, call))
    os._exit(0)


def crash(failure: threading.ExceptHookArgs) -> None:
    traceback.print_exception(failure.exc_type, failure.exc_value, failure.exc_traceback)
    os._exit(1)


def main() -> None:
    common = ["basic.deliver", "basic.return", "basic.cancel", "connection.blocked", "connection.unblocked"]
    select = {
        "name": "select",
        "features": ["overlap-channels", "overlap-messages", "overlap-requests", "transactions"],
        "listeners": {event: ["callback"] for event in [*common, "confirm", "channel.closed", "connection.closed"]},
    }
    blocking = {
        "name": "blocking",
        "features": ["transactions", "publish-waits"],
        "listeners": {**{event: ["callback"] for event in common}, "outcome": ["basic_publish"]},
    }
    send({"protocol": 1, "library": "pika", "version": pika.__version__, "styles": [select, blocking]})
    threading.excepthook = crash
    threading.Thread(target=read_calls, daemon=True).start()
    try:
        loop.start()
    except Exception:  # noqa: BLE001 - an exception out of the I/O loop ends an application too
        traceback.print_exc()
        os._exit(1)


if __name__ == "__main__":
    main()
