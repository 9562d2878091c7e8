"""Traffic for a capture: confirmed publishes, a retry loop, and two consumers that compete in threads of their own."""

import os
import threading
import time
import uuid
from typing import Any

import pika

PARAMETERS = pika.URLParameters(os.environ["AMQP_URL"])
JOBS = int(os.environ.get("JOBS", "20"))
WORK = f"work-{uuid.uuid4().hex[:8]}"
RETRY = f"{WORK}-retry"
TIMEOUT = 30

done: list[bytes] = []


def handle(channel: Any, method: Any, properties: Any, body: bytes) -> None:
    """Fails job n for n % 3 laps."""
    deaths = (properties.headers or {}).get("x-death", [])
    laps = sum(death["count"] for death in deaths if death["reason"] == "rejected")
    if laps < int(body.split()[1]) % 3:
        channel.basic_reject(method.delivery_tag, requeue=False)
    else:
        channel.basic_ack(method.delivery_tag)
        done.append(body)


def consume() -> None:
    with pika.BlockingConnection(PARAMETERS) as connection:
        channel = connection.channel()
        channel.basic_qos(prefetch_count=1)
        channel.basic_consume(WORK, handle)
        deadline = time.monotonic() + TIMEOUT
        while len(done) < JOBS and time.monotonic() < deadline:
            connection.process_data_events(0.01)


def main() -> None:
    with pika.BlockingConnection(PARAMETERS) as connection:
        channel = connection.channel()
        by_default_exchange = {"x-dead-letter-exchange": ""}
        channel.queue_declare(WORK, durable=True, arguments={**by_default_exchange, "x-dead-letter-routing-key": RETRY})
        channel.queue_declare(
            RETRY,
            durable=True,
            arguments={**by_default_exchange, "x-dead-letter-routing-key": WORK, "x-message-ttl": 100},
        )
        consumers = [threading.Thread(target=consume) for _ in range(2)]
        for consumer in consumers:
            consumer.start()
        channel.confirm_delivery()
        for job in range(JOBS):
            channel.basic_publish("", WORK, f"job {job}".encode(), pika.BasicProperties(delivery_mode=2))
        for consumer in consumers:
            consumer.join()
        channel.queue_delete(WORK)
        channel.queue_delete(RETRY)
    if len(done) != JOBS:
        raise SystemExit(f"{len(done)} of {JOBS} jobs were done")


if __name__ == "__main__":
    main()
