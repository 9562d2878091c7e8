"""Publishes and consumes through the broker at $AMQP_URL with pika, aio-pika and kombu."""

import asyncio
import os

import aio_pika
import kombu
import pika

URL = os.environ["AMQP_URL"]
BODIES = [b"", b"hello", bytes(range(256)) * 2000]
TIMEOUT = 20


def through_pika() -> list[bytes]:
    received: list[bytes] = []
    with pika.BlockingConnection(pika.URLParameters(URL)) as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        queue = channel.queue_declare("", exclusive=True).method.queue
        for body in BODIES:
            channel.basic_publish("", queue, body, mandatory=True)
        for method, _, body in channel.consume(queue, inactivity_timeout=TIMEOUT):
            channel.basic_ack(method.delivery_tag)
            received.append(body)
            if len(received) == len(BODIES):
                break
    return received


async def through_aio_pika() -> list[bytes]:
    received: list[bytes] = []
    async with await aio_pika.connect(URL) as connection:
        channel = await connection.channel()
        await channel.set_qos(prefetch_count=1)
        queue = await channel.declare_queue(exclusive=True)
        await queue.bind("amq.topic", "aio.*")
        exchange = await channel.get_exchange("amq.topic")
        for body in BODIES:
            await exchange.publish(aio_pika.Message(body), "aio.pika")
        async with queue.iterator(timeout=TIMEOUT) as messages:
            async for message in messages:
                await message.ack()
                received.append(message.body)
                if len(received) == len(BODIES):
                    break
    return received


def through_kombu() -> list[bytes]:
    received: list[bytes] = []
    with kombu.Connection(URL, transport_options={"confirm_publish": True}) as connection:
        queue = connection.SimpleBuffer("kombu-round-trip")
        for body in BODIES:
            queue.put(body, content_type="application/data", content_encoding="binary")
        for _ in BODIES:
            message = queue.get(timeout=TIMEOUT)
            received.append(message.body or b"")
        queue.close()
    return received


def main() -> None:
    results = {
        "pika": through_pika(),
        "aio-pika": asyncio.run(through_aio_pika()),
        "kombu": through_kombu(),
    }
    for client, received in results.items():
        if received != BODIES:
            raise SystemExit(f"{client}: the bodies received differ from those published")
        print(f"{client}: {len(received)} messages published and consumed")


if __name__ == "__main__":
    main()
