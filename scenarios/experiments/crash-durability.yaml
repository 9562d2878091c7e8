# A confirm of a persistent message in a durable queue means that it is on the disk. Without confirms a
# publisher cannot know: the broker writes in batches, and a crash loses the batch that is not yet synced.
# How many of those survive is open, and anything from none to all is right.
#
# On a real broker this needs --crash-cmd and --restart-cmd, and kills the broker.
version: 1
about: Only confirmed messages are sure to survive a crash.
disk-sync: 50ms # of the simulated disk
steps:
  - declare-queue: {queue: confirmed}
  - declare-queue: {queue: unconfirmed}

  - confirm:
    by: careful
  - publish: {key: confirmed, delivery-mode: 2}
    by: careful
    repeat: 5000
  - expect: {confirmed: {acked: 5000}}
    by: careful

  - publish: {key: unconfirmed, delivery-mode: 2}
    by: hasty
    repeat: 4000
  - wait: 60ms
  - publish: {key: unconfirmed, delivery-mode: 2}
    by: hasty
    repeat: 1000
  - wait: 10ms
  - crash

  - mark
  - consume: {queue: confirmed, no-ack: true}
    by: counter
  - consume: {queue: unconfirmed, no-ack: true}
    by: counter
  - await: {count: 5000, consumer: confirmed}
  - wait: 1s
  - measure: {name: left of 5000 confirmed, consumer: confirmed, at-least: 5000, at-most: 5000}
  - measure: {name: left of 5000 unconfirmed, consumer: unconfirmed, at-most: 5000}
