"""The gate's driver for pika 1.2 and later, with SelectConnection and with BlockingConnection."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import plumbing
from plumbing import Data, dashed, describe, emit, handles

with plumbing.importing("pika"):
    import pika
    from pika import exceptions
    from pika.adapters.select_connection import IOLoop

RENAMED = {"no-ack": "auto_ack", "global": "global_qos"}
UNANSWERED = {"basic.publish", "basic.ack", "basic.nack", "basic.reject"}
INEXPRESSIBLE = (NotImplementedError, OverflowError, exceptions.DuplicateGetOkCallback)

loop = IOLoop()
waiting: dict[int, Data] = {}  # asynchronous calls whose callback has not run


def fail(call: Data, error: BaseException) -> None:
    waiting.pop(call["id"], None)
    plumbing.fail(call, plumbing.Unsupported(error) if isinstance(error, INEXPRESSIBLE) else error)


def succeed(call: Data, result: Data) -> None:
    waiting.pop(call["id"], None)
    plumbing.succeed(call, result)


def fields(frame: Any) -> Data:
    return dashed(vars(frame.method))


def content(method: Any, properties: Any, body: bytes) -> Data:
    return {"empty": True} if method is None else plumbing.content(vars(method), vars(properties), body)


def request(call: Data, **more: Any) -> Any:
    """Calls the channel method of the same name."""
    named = plumbing.keywords(call["args"], RENAMED)
    if call["call"] == "exchange.declare":
        named["exchange_type"] = named.pop("type")
    elif call["call"] == "basic.publish":
        named["properties"] = pika.BasicProperties(**named["properties"])
    elif call["call"] == "basic.consume":
        named["on_message_callback"] = lambda _, *message: emit("basic.deliver", call["on"], "callback", {**content(*message), "call": call["id"]})
    return getattr(handles[call["on"]], call["call"].replace(".", "_"))(**named, **more)


def parameters(call: Data) -> Any:
    heartbeat = call["args"]["heartbeat"]
    return pika.URLParameters(call["args"]["url"] + (f"?heartbeat={heartbeat}" if heartbeat else ""))


def adopt_connection(name: str, connection: Any) -> None:
    handles[name] = connection
    connection.add_on_connection_blocked_callback(lambda _, frame: emit("connection.blocked", name, "callback", fields(frame)))
    connection.add_on_connection_unblocked_callback(lambda _, frame: emit("connection.unblocked", name, "callback", {}))


def adopt_channel(name: str, channel: Any) -> None:
    handles[name] = channel
    channel.add_on_return_callback(lambda _, *message: emit("basic.return", name, "callback", content(*message)))
    channel.add_on_cancel_callback(lambda frame: emit("basic.cancel", name, "callback", fields(frame)))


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
        emit("confirm", call["as"], "callback", {**fields(frame), "acked": isinstance(frame.method, pika.spec.Basic.Ack)})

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
        request(call, callback=lambda _, *message: succeed(call, content(*message)))
    elif name in UNANSWERED:
        request(call)
        succeed(call, {})
    elif name == "ping":
        succeed(call, {})
    else:
        request(call, callback=lambda frame: succeed(call, fields(frame)))


def publish_blocking(call: Data) -> None:
    acked = True
    try:
        request(call)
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
        result = content(*request(call))
    elif name == "basic.publish":
        publish_blocking(call)
    else:
        reply = request(call)
        result = fields(reply) if hasattr(reply, "method") else {}
    succeed(call, result)


def attempt(perform: Callable[[Data], None], call: Data) -> None:
    try:
        perform(call)
    except Exception as error:  # noqa: BLE001 - whatever the library raises is what the application sees
        fail(call, error)


class Blocking(plumbing.Worker):
    def perform(self, call: Data) -> None:
        attempt(perform_blocking, call)

    def listen(self) -> None:
        while self.name in handles and handles[self.name].is_open and self.inbox.empty():
            try:
                handles[self.name].process_data_events(time_limit=None)
            except Exception as error:  # noqa: BLE001 - as above
                emit("connection.closed", self.name, "process_data_events", describe(error))

    def wake(self) -> None:
        handles[self.name].add_callback_threadsafe(lambda: None)


def take(call: Data) -> None:
    if not plumbing.hand_over(call, Blocking if call["args"].get("style") == "blocking" else None):
        loop.add_callback_threadsafe(partial(attempt, perform_select, call))


EVENTS = ["basic.deliver", "basic.return", "basic.cancel", "connection.blocked", "connection.unblocked"]
SELECT = {
    "name": "select",
    "features": ["overlap-channels", "overlap-messages", "overlap-requests", "transactions"],
    "listeners": {event: ["callback"] for event in [*EVENTS, "confirm", "channel.closed", "connection.closed"]},
}
BLOCKING = {
    "name": "blocking",
    "features": ["transactions", "publish-waits"],
    "listeners": {**{event: ["callback"] for event in EVENTS}, "outcome": ["basic_publish"]},
}
plumbing.serve("pika", pika.__version__, [SELECT, BLOCKING], take, loop.start)
