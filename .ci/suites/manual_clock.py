"""Sees a message with a one-hour TTL dead-lettered, by advancing the broker's clock at $CONTROL_URL."""

import os
import time
import urllib.request

import pika


def advance(by: str) -> None:
    request = urllib.request.Request(f"{os.environ['CONTROL_URL']}/clock/advance?by={by}", method="POST")
    urllib.request.urlopen(request).close()


def main() -> None:
    started = time.monotonic()
    with pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"])) as connection:
        channel = connection.channel()
        channel.queue_declare("expired")
        channel.queue_declare(
            "waiting",
            arguments={
                "x-message-ttl": 3_600_000,
                "x-dead-letter-exchange": "",
                "x-dead-letter-routing-key": "expired",
            },
        )
        # No confirm is needed: an advance first handles what the broker has received.
        channel.basic_publish("", "waiting", b"hello")

        advance("59m59s")
        if channel.basic_get("expired")[0] is not None:
            raise SystemExit("the message expired early")
        advance("1s")
        method, properties, body = channel.basic_get("expired", auto_ack=True)
        if method is None or body != b"hello" or properties.headers["x-first-death-reason"] != "expired":
            raise SystemExit("the message was not dead-lettered after an hour")
    print(f"pika: an hour's TTL ran out in {time.monotonic() - started:.3f} s of wall time")


if __name__ == "__main__":
    main()
