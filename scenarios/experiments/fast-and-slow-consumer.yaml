# Two consumers share 100 messages. One takes 10 ms for each, the other 100 ms.
#
# Without a prefetch limit the broker deals the messages out in turn, so the slow consumer gets half and the
# job takes 50 x 100 ms. At prefetch 1 each consumer gets a message when it is free, and the job takes about
# 100 / (100 + 10 msg/s).
#
# Both subscribe before anything is published. Without a limit, the first to subscribe would take a whole backlog.
version: 1
about: Without a prefetch limit, a slow consumer gets half of the work.
steps:
  - declare-queue: {queue: unlimited}
  - qos: {prefetch: 0}
    by: fast
  - qos: {prefetch: 0}
    by: slow
  - consume: {queue: unlimited, answers: [ack], work: 10ms}
    by: fast
  - consume: {queue: unlimited, answers: [ack], work: 100ms}
    by: slow
  - mark
  - publish: {key: unlimited}
    repeat: 100
  - await: {count: 100, of: acks}
  - measure: {name: no limit - time for all, what: elapsed, of: acks, at-least: 5000}
  - measure: {name: no limit - share of the slow one, actor: slow, at-least: 50, at-most: 50}

  - declare-queue: {queue: limited}
  - qos: {prefetch: 1}
    by: fast
  - qos: {prefetch: 1}
    by: slow
  - consume: {queue: limited, answers: [ack], work: 10ms}
    by: fast
  - consume: {queue: limited, answers: [ack], work: 100ms}
    by: slow
  - mark
  - publish: {key: limited}
    repeat: 100
  - await: {count: 100, of: acks}
  - measure: {name: prefetch 1 - time for all, what: elapsed, of: acks, at-least: 900}
  - measure: {name: prefetch 1 - share of the slow one, actor: slow, at-most: 40}
