version: 1
about: A durable queue is still there after a restart, however long that takes.
steps:
  - declare-queue: {queue: kept}
  - restart
  - expect: {queue: {name: kept, ready: 0}}
