version: 1
about: A message waits in a queue that nobody uses.
steps:
  - declare-queue: {queue: idle}
  - publish: {key: idle, body: kept}
  - wait: 3s
  - expect: {queue: {name: idle, ready: 1}}
