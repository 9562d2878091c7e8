# All that a consumer has prefetched is unacked. When its connection dies, all of it is delivered again, whether
# the consumer had begun on it or not. A large prefetch is a large batch of possible duplicates.
version: 1
about: A consumer that dies with a full prefetch has all of it redelivered.
steps:
  - declare-queue: {queue: work}
  - confirm
  - publish: {key: work}
    repeat: 1500
  - await-confirms

  - qos: {prefetch: 1000}
    by: doomed
  - consume: {queue: work} # it answers nothing
    by: doomed
  - await: {count: 1000}
  - disconnect: {abrupt: true}
    by: doomed
  - expect: {queue: {name: work, ready: 1500}}

  - mark
  - consume: {queue: work, answers: [ack]}
    by: successor
  - await: {count: 1500}
  - measure: {name: redelivered, of: redeliveries, at-least: 1000, at-most: 1000}
