# With x-message-ttl every message of a queue has the same TTL, so the head is always the first that is due.
# Such a queue is an accurate delay: exact in the model, and a few milliseconds late on a real broker.
version: 1
about: A queue's TTL with a dead-letter exchange is an accurate delay.
steps:
  - declare-queue: {queue: due}
  - consume: {queue: due, no-ack: true}
  - declare-queue:
      queue: one-second
      args: {x-message-ttl: 1000, x-dead-letter-exchange: "", x-dead-letter-routing-key: due}
  - declare-queue:
      queue: half-second
      args: {x-message-ttl: 500, x-dead-letter-exchange: "", x-dead-letter-routing-key: due}

  - publish: {key: one-second, body: m1}
  - publish: {key: half-second, body: m2}
  - await: {count: 2}

  - measure: {name: TTL 1000 ms, what: delay, body: m1, at-least: 999}
  - measure: {name: TTL 500 ms, what: delay, body: m2, at-least: 499}
