# A publisher that waits for each confirm sends one message per round trip. One that keeps a window of
# messages unconfirmed sends a window per round trip, and is just as safe.
version: 1
about: The window divided by the round trip bounds a publisher's rate.
network: {latency: 5ms} # one way
steps:
  - declare-queue: {queue: work}
  - confirm

  - mark
  - publish: {key: work, window: 1}
    repeat: 101
  - await-confirms
  - measure: {name: one at a time, what: rate, of: confirms, at-most: 101}

  - mark
  - publish: {key: work, window: 100}
    repeat: 5001
  - await-confirms
  - measure: {name: 100 in flight, what: rate, of: confirms, at-most: 10100}
