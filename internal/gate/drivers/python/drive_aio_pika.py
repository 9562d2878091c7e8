"""The gate's driver for aio-pika 8 and later. Its recovery option is connect_robust."""

from __future__ import annotations

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Iterator
from importlib import metadata
from typing import Any

import plumbing
from plumbing import Data, emit, handles

with plumbing.importing("aio_pika"):
    import aio_pika
    import aiormq

RENAMED = {"global": "global_"}
MOST_TURNS = 200
PROPERTIES = [
    "content_type", "content_encoding", "headers", "delivery_mode", "priority", "correlation_id", "reply_to", "message_id", "timestamp",
    "type", "user_id", "app_id",
]
FIELDS = ["exchange", "routing_key", "consumer_tag", "delivery_tag", "redelivered", "message_count"]
CODES = {kind: code for layer in (aiormq.channel, aiormq.connection) for code, kind in layer.EXCEPTION_MAPPING.items()}
CODES[aiormq.exceptions.ProbableAuthenticationError] = 403

loop = asyncio.new_event_loop()
tasks: set[asyncio.Task[None]] = set()  # the loop alone would not keep them
messages: list[Any] = []
numbers: dict[Any, Iterator[int]] = defaultdict(lambda: itertools.count(1))

# A recovery goes through sets of these. Ordered by their addresses in memory, it would differ from run to run.
aio_pika.RobustChannel.__hash__ = lambda channel: channel._channel_number
aio_pika.RobustQueue.__hash__ = aio_pika.RobustExchange.__hash__ = lambda _: 0


def describe(error: Any) -> Data:
    """The class of an exception implies the code, or else that is its first argument."""
    args = getattr(error, "args", ())
    code = CODES.get(type(error)) or next((arg for arg in args[:1] if isinstance(arg, int) and isinstance(error, aiormq.AMQPError)), None)
    return {**plumbing.describe(error), "code": code, "text": str(args[-1])} if code and args else plumbing.describe(error)


def content(message: Any, **more: Any) -> Data:
    properties = {name: getattr(message, name) for name in PROPERTIES}
    properties["expiration"] = message.expiration and str(round(message.expiration * 1000))
    messages.append(message)
    fields = {name: getattr(message, name) for name in FIELDS}
    return plumbing.content({**fields, **more, "message": len(messages) - 1}, properties, message.body)


class Channel:
    """A channel, with the objects through which an application uses its queues and exchanges."""

    def __init__(self, name: str, channel: Any) -> None:
        self.name, self.channel = name, channel
        self.queues: dict[str, Any] = {}
        self.exchanges: dict[str, Any] = {"": channel.default_exchange}
        self.consumers: dict[str, Any] = {}
        self.transaction: Any = None
        channel.close_callbacks.add(lambda _, error: emit("channel.closed", name, "close_callbacks", describe(error)))
        channel.return_callbacks.add(lambda _, message: emit("basic.return", name, "return_callbacks", content(message)))

    def declares(self, verb: str) -> bool:
        """A recovery restores only what was done through an object that the channel has declared, passively at least."""
        return verb in ("bind", "consume") and isinstance(self.channel, aio_pika.RobustChannel)

    async def queue(self, name: str, verb: str) -> Any:
        if name not in self.queues and self.declares(verb):
            self.queues[name] = await self.channel.get_queue(name)
        return self.queues.get(name) or await self.channel.get_queue(name, ensure=False)

    async def exchange(self, name: str, verb: str) -> Any:
        if name not in self.exchanges and self.declares(verb):
            self.exchanges[name] = await self.channel.get_exchange(name)
        return self.exchanges.get(name) or await self.channel.get_exchange(name, ensure=False)

    async def publish(self, call: Data, named: Data) -> None:
        properties, acked = named.pop("properties"), True
        if "expiration" in properties:
            properties["expiration"] = int(properties["expiration"]) / 1000
        message = aio_pika.Message(named.pop("body"), **properties)
        try:
            await (await self.exchange(named.pop("exchange"), "publish")).publish(message, **named)
        except aio_pika.exceptions.DeliveryError:
            acked = False
        if call["args"]["outcome"]:
            emit("outcome", self.name, "publish", {"call": call["id"], "acked": acked})

    async def on_queue(self, call: Data, name: str, named: Data) -> Data:
        async def deliver(message: Any) -> None:
            emit("basic.deliver", self.name, "consume", content(message, call=call["id"]))

        verb = call["call"].split(".")[1]
        if verb == "declare":
            queue = await self.channel.declare_queue(name, **named)
            self.queues[queue.name], reply = queue, queue.declaration_result
            return {"queue": queue.name, "message-count": reply.message_count, "consumer-count": reply.consumer_count}
        if verb == "delete":
            self.queues.pop(name, None)
            return {"message-count": (await self.channel.queue_delete(name, **named)).message_count}
        queue = await self.queue(name, verb)
        if verb == "purge":
            return {"message-count": (await queue.purge()).message_count}
        if verb == "get":
            message = await queue.get(fail=False, timeout=None, **named)
            return content(message) if message else {"empty": True}
        if verb == "consume":
            self.consumers[named["consumer_tag"]], named["callback"] = queue, deliver
        await getattr(queue, verb)(**named)
        return {}

    async def perform(self, call: Data, named: Data) -> Data:
        name, verb = call["call"], call["call"].split(".")[1]
        if "queue" in named:
            return await self.on_queue(call, named.pop("queue"), named)
        if name == "channel.close":
            await self.channel.close()
        elif name == "exchange.declare":
            exchange = await self.channel.declare_exchange(named.pop("exchange"), **named)
            self.exchanges[exchange.name] = exchange
        elif name == "exchange.delete":
            self.exchanges.pop(named["exchange"], None)
            await self.channel.exchange_delete(named.pop("exchange"), **named)
        elif "destination" in named:
            await getattr(await self.exchange(named.pop("destination"), verb), verb)(named.pop("source"), **named)
        elif name == "basic.qos":
            await self.channel.set_qos(**named)
        elif name == "basic.cancel":
            await self.consumers[named["consumer_tag"]].cancel(**named)
        elif name == "basic.publish":
            await self.publish(call, named)
        elif name.startswith("tx."):
            self.transaction = self.transaction or self.channel.transaction()
            await getattr(self.transaction, verb)()
        else:
            del named["delivery_tag"]
            await getattr(messages[named.pop("message")], verb)(**named)
        return {}


async def connect(name: str, args: Data) -> None:
    url = args["url"] + "?reconnect_interval=0.01" + (f"&heartbeat={args['heartbeat']}" if args["heartbeat"] else "")
    connection = handles[name] = await (aio_pika.connect_robust if args["recovery"] else aio_pika.connect)(url)
    connection.close_callbacks.add(lambda _, error: emit("connection.closed", name, "close_callbacks", describe(error)))
    if args["recovery"]:
        connection.reconnect_callbacks.add(lambda _: emit("connection.recovered", name, "reconnect_callbacks", {}))


async def come_to_rest() -> None:
    """The library takes many turns of the loop for one thing, and the gate's next step should not fall between them."""
    for _ in range(MOST_TURNS):
        await asyncio.sleep(0)
        if not loop._ready:  # type: ignore[attr-defined]
            return


async def perform(call: Data) -> Data:
    name, args = call["call"], call["args"]
    handle: Any = handles.get(call.get("on"))
    if isinstance(handle, Channel):
        return await handle.perform(call, plumbing.keywords(args, RENAMED))
    if name == "ping":
        await come_to_rest()
    elif name == "connection.open":
        await connect(call["as"], args)
    elif name == "connection.update-secret":
        await handle.update_secret(args["new-secret"], reason=args["reason"])
    elif name == "connection.close":
        await handle.close()
    elif name == "channel.open":
        # Only a number of the application's choice outlasts a recovery, and the gate knows a channel by it.
        robust = isinstance(handle, aio_pika.RobustConnection)
        handles[call["as"]] = Channel(call["as"], await handle.channel(next(numbers[handle]) if robust else None, args["confirm"]))
    return {}


async def answer(call: Data) -> None:
    try:
        result = await perform(call)
    except (Exception, asyncio.CancelledError) as error:  # noqa: BLE001 - whatever the library raises is what the application sees
        plumbing.send({"id": call["id"], "error": describe(error)})
    else:
        plumbing.succeed(call, result)


def begin(call: Data) -> None:
    task = loop.create_task(answer(call))
    tasks.add(task)
    task.add_done_callback(tasks.discard)


def take(call: Data) -> None:
    loop.call_soon_threadsafe(begin, call)


STYLE = {
    "name": "asyncio",
    "features": ["overlap-channels", "overlap-messages", "overlap-requests", "publish-waits", "transactions", "update-secret"],
    "listeners": {
        "basic.deliver": ["consume"], "basic.return": ["return_callbacks"], "outcome": ["publish"],
        "channel.closed": ["close_callbacks"], "connection.closed": ["close_callbacks"],
    },
    "omits": {"basic.return": ["reply-code", "reply-text"]},
    "recovery": {"robust": ["channels", "consumers", "transient-topology", "all-topology"]},
}
plumbing.serve("aio-pika", f"{aio_pika.__version__} on aiormq {metadata.version('aiormq')}", [STYLE], take, loop.run_forever)
