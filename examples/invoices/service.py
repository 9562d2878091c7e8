"""A service that turns each order into an invoice. It has a handler with a timing bug, and one with the fix."""

import time
from collections.abc import Callable
from contextlib import suppress

import pika
from pika.adapters.blocking_connection import BlockingChannel
from pika.exceptions import AMQPError, NackError

Handler = Callable[[BlockingChannel, int, str], None]


def publish(channel: BlockingChannel, queue: str, name: str) -> None:
    """Returns once the broker has confirmed the message."""
    while True:
        with suppress(NackError):
            channel.basic_publish("", queue, name.encode(), pika.BasicProperties(delivery_mode=2))
            return


def ack_then_invoice(channel: BlockingChannel, tag: int, order: str) -> None:
    """The bug: if the connection ends between these lines, the order is gone and has no invoice."""
    channel.basic_ack(tag)
    publish(channel, "invoices", f"invoice for {order}")


def invoice_then_ack(channel: BlockingChannel, tag: int, order: str) -> None:
    """The fix: the order comes again unless its invoice is safe. An invoice may then be sent twice."""
    publish(channel, "invoices", f"invoice for {order}")
    channel.basic_ack(tag)


def with_channel(url: str, work: Callable[[BlockingChannel], None]) -> None:
    """Does the work on a new channel, and starts again whenever the connection fails."""
    while True:
        try:
            with pika.BlockingConnection(pika.URLParameters(url)) as connection:
                channel = connection.channel()
                channel.confirm_delivery()
                for queue in ("orders", "invoices"):
                    channel.queue_declare(queue, durable=True)
                work(channel)
                return
        except (AMQPError, OSError) as error:
            print(f"reconnecting after {error!r}")
            time.sleep(0.05)


def invoice_waiting_orders(url: str, handle: Handler) -> None:
    def work(channel: BlockingChannel) -> None:
        while True:
            delivery, _, body = channel.basic_get("orders")
            if delivery is None:
                return
            handle(channel, delivery.delivery_tag, body.decode())

    with_channel(url, work)
