"""The gate's driver for py-amqp 5, with confirms as events and with publishes that wait for them, as Celery's do."""

from __future__ import annotations

import select
import socket
from typing import Any
from urllib.parse import unquote, urlsplit

import plumbing
from plumbing import Data, Unsupported, describe, emit, handles

with plumbing.importing("amqp"):
    import amqp

RENAMED = {"global": "a_global", "headers": "application_headers"}
TICK = 0.05  # seconds between two looks at the heartbeats, which the library leaves to the application
# By default the library has Linux end a connection whose server has read nothing for one second.
SOCKET_SETTINGS = {socket.TCP_USER_TIMEOUT: 600_000} if hasattr(socket, "TCP_USER_TIMEOUT") else {}


def content(message: Any, fields: Data) -> Data:
    body = message.body or b""
    if isinstance(body, str):  # the library has decoded it
        body = body.encode(message.content_encoding)
    return plumbing.content(fields, {**message.properties, "headers": message.headers, "application_headers": None}, body)


def open_channel(name: str, connection: Any, confirm: bool) -> None:
    def returned(error: Any, exchange: str, key: str, message: Any) -> None:
        fields = {"reply_code": error.reply_code, "reply_text": error.reply_text, "exchange": exchange, "routing_key": key}
        emit("basic.return", name, "events", content(message, fields))

    def confirmed(acked: bool) -> Any:
        return lambda tag, multiple: emit("confirm", name, "events", {"delivery-tag": tag, "multiple": multiple, "acked": acked})

    channel = handles[name] = connection.channel()
    channel.events["basic_return"].add(returned)
    channel.events["basic_ack"].add(confirmed(True))
    channel.events["basic_nack"].add(confirmed(False))
    if confirm:
        channel.confirm_select()


def request(call: Data, channel: Any, named: Data) -> Data:
    """Calls the channel method of the same name."""
    name = call["call"]
    if name == "basic.nack" or named.pop("internal", False):
        raise Unsupported("py-amqp has neither basic.nack nor internal exchanges")
    if name == "basic.qos":
        named["prefetch_size"] = 0
    elif name == "basic.consume":
        named["callback"] = lambda got: emit("basic.deliver", call["on"], "callback", content(got, {**got.delivery_info, "call": call["id"]}))
        named["on_cancel"] = lambda tag: emit("basic.cancel", call["on"], "callback", {"consumer-tag": tag})
    reply = getattr(channel, name.replace(".", "_"))(**named)
    if name == "basic.get":
        return content(reply, reply.delivery_info) if reply else {"empty": True}
    if name == "queue.declare":
        return plumbing.dashed(reply._asdict())
    return {"message-count": reply} if name in ("queue.purge", "queue.delete") else {}


class Connection(plumbing.Worker):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.bell, self.button = socket.socketpair()
        self.listening = False
        self.publishes_wait = False
        self.confirming: set[str] = set()

    def connect(self, args: Data) -> None:
        url = urlsplit(args["url"])
        connection = handles[self.name] = amqp.Connection(
            f"{url.hostname}:{url.port}", url.username, url.password, virtual_host=unquote(url.path[1:]), heartbeat=args["heartbeat"],
            read_timeout=2 * args["heartbeat"] or None,  # the library's only way to notice a silent server during a call
            socket_settings=SOCKET_SETTINGS,
            on_blocked=lambda _: emit("connection.blocked", self.name, "callback", {}),
            on_unblocked=lambda: emit("connection.unblocked", self.name, "callback", {}),
        )
        connection.connect()
        self.listening, self.publishes_wait = True, args["style"] == "confirm-publish"

    def publish(self, call: Data, channel: Any, named: Data) -> None:
        message, acked = amqp.Message(named.pop("body"), **named.pop("properties")), True
        if not (self.publishes_wait and call["on"] in self.confirming):
            channel.basic_publish(message, **named)
            return
        try:
            channel.basic_publish_confirm(message, **named)
        except amqp.exceptions.MessageNacked:
            acked = False
        if call["args"]["outcome"]:
            emit("outcome", call["on"], "basic_publish_confirm", {"call": call["id"], "acked": acked})

    def perform(self, call: Data) -> None:
        name, handle, result = call["call"], handles.get(call.get("on")), {}
        try:
            named = plumbing.keywords(call["args"], RENAMED)
            if name == "connection.open":
                self.connect(call["args"])
            elif name == "channel.open":
                open_channel(call["as"], handle, named["confirm"])
                self.confirming.update([call["as"]] if named["confirm"] else [])
            elif name.endswith(".close"):
                handles[call["on"]].close()
            elif name == "basic.publish":
                self.publish(call, handle, named)
            else:
                result = request(call, handle, named)
        except Exception as error:  # noqa: BLE001 - whatever the library raises is what the application sees
            plumbing.fail(call, error)
        else:
            plumbing.succeed(call, result)

    def listen(self) -> None:
        """Reads all that the server has sent before it takes a call, so that the order of the two is never in doubt."""
        connection = handles[self.name]
        while self.listening and connection.connected:
            called = not self.inbox.empty()
            ready = select.select([connection.sock, self.bell], [], [], 0 if called else TICK)[0]
            try:
                connection.heartbeat_tick()
                if connection.sock in ready:
                    connection.drain_events(timeout=TICK)
                elif ready:
                    self.bell.recv(4096)
                elif called:
                    return
            except socket.timeout:  # noqa: UP041 - before Python 3.10 it is no TimeoutError
                pass
            except (amqp.ChannelError, amqp.ConsumerCancelled):
                pass  # the connection lives on, and the library has opened the channel again
            except Exception as error:  # noqa: BLE001 - as above
                self.listening = False
                emit("connection.closed", self.name, "drain_events", describe(error))
        self.bell.close()
        self.button.close()

    def wake(self) -> None:
        self.button.send(b"!")


def take(call: Data) -> None:
    if not plumbing.hand_over(call, Connection):
        plumbing.succeed(call, {})  # a ping


def style(name: str, features: list[str], outcomes: list[str]) -> Data:
    listeners = {event: ["callback"] for event in ["basic.deliver", "basic.cancel", "connection.blocked", "connection.unblocked"]}
    listeners.update({"basic.return": ["events"], "confirm": ["events"], "outcome": outcomes})
    return {"name": name, "features": ["transactions", "reopens-channels", *features], "listeners": listeners, "omits": {"connection.blocked": ["reason"]}}


STYLES = [style("events", [], []), style("confirm-publish", ["publish-waits"], ["basic_publish_confirm"])]
plumbing.serve("py-amqp", amqp.__version__, STYLES, take)
