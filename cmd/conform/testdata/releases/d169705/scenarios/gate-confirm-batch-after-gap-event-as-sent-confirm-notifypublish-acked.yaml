# failed event-as-sent/confirm/NotifyPublish/acked
# want   confirm on a via NotifyPublish {delivery-tag: 2, nacked: true}
# got    confirm on a via NotifyPublish {acked: true, delivery-tag: 2}
# why    the application did not see what the server sent
version: 1
about: A batch leaves the verdict of a publish that was confirmed ahead of it as it was.
profile: rabbitmq-4.2
gate: {style: default, manual-confirms: true}
steps:
  - call: {name: connection.open, as: conn}
  - call: {name: channel.open, on: conn, as: a, args: {confirm: true}}
  - call: {name: queue.declare, on: a, args: {queue: q, durable: true}}
  - call: {name: basic.publish, on: a, args: {routing-key: q, outcome: true}}
    repeat: 3
  - server: {do: nack, on: a, pick: 1}
  - server: {do: ack, on: a, pick: 1, multiple: true}
