"""The test of the service: every order gets an invoice. It passes with both handlers, until conform injects faults.

conform explore -- python3 examples/invoices/check.py          # finds the bug
conform explore -- python3 examples/invoices/check.py --fixed  # passes
"""

import argparse
import os
import sys

import service
from pika.adapters.blocking_connection import BlockingChannel


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--fixed", action="store_true", help="test the handler that has the fix")
    handler = service.invoice_then_ack if parser.parse_args().fixed else service.ack_then_invoice
    url = os.environ["AMQP_URL"]
    orders = [f"order-{number}" for number in range(1, 4)]
    unsent = list(orders)
    invoiced: set[str] = set()

    def place_orders(channel: BlockingChannel) -> None:
        while unsent:
            service.publish(channel, "orders", unsent[0])
            unsent.pop(0)

    def read_invoices(channel: BlockingChannel) -> None:
        while True:
            delivery, _, body = channel.basic_get("invoices")
            if delivery is None:
                return
            invoiced.add(body.decode().removeprefix("invoice for "))
            channel.basic_ack(delivery.delivery_tag)

    service.with_channel(url, place_orders)
    service.invoice_waiting_orders(url, handler)
    service.with_channel(url, read_invoices)
    if missing := [order for order in orders if order not in invoiced]:
        sys.exit(f"no invoice for {', '.join(missing)}")


if __name__ == "__main__":
    main()
