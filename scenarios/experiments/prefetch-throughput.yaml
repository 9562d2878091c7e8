# A consumer gets at most `prefetch` messages per round trip, since each further one waits for an ack to
# reach the broker. At a round trip of 10 ms that is 100 msg/s for each unit of prefetch, however fast the
# broker and the consumer are.
#
# Try: change the latency, or give the consumer `work: 5ms`.
version: 1
about: Prefetch divided by the round trip bounds a consumer's rate.
network: {latency: 5ms} # one way
steps:
  - confirm

  - declare-queue: {queue: one}
  - publish: {key: one, body: "one/{n}"}
    repeat: 101
  - await-confirms
  - qos: {prefetch: 1}
    by: one
  - mark
  - consume: {queue: one, answers: [ack]}
    by: one
  - await: {count: 101}
  - measure: {name: prefetch 1, what: rate, at-most: 101}

  - declare-queue: {queue: ten}
  - publish: {key: ten, body: "ten/{n}"}
    repeat: 1001
  - await-confirms
  - qos: {prefetch: 10}
    by: ten
  - mark
  - consume: {queue: ten, answers: [ack]}
    by: ten
  - await: {count: 1001}
  - measure: {name: prefetch 10, what: rate, at-most: 1001}
