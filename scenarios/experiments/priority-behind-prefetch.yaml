# Priority orders the messages that are still in the queue. Those that a consumer has prefetched have left it,
# so an urgent message is handled after all of them: at position prefetch + 1.
version: 1
about: A high priority does not overtake prefetched messages.
steps:
  - confirm

  - declare-queue: {queue: deep, args: {x-max-priority: 10}}
  - publish: {key: deep, body: "low-{n}", priority: 1}
    repeat: 40
  - await-confirms
  - qos: {prefetch: 20}
    by: deep
  - mark
  - consume: {queue: deep}
    by: deep
  - await: {count: 20}
  - publish: {key: deep, body: HIGH, priority: 9}
  - await-confirms
  - ack: {} # makes room for one more
    by: deep
  - await: {body: HIGH}
  - measure: {name: position at prefetch 20, what: position, body: HIGH, at-least: 21, at-most: 21}

  - declare-queue: {queue: shallow, args: {x-max-priority: 10}}
  - publish: {key: shallow, body: "low-{n}", priority: 1}
    repeat: 40
  - await-confirms
  - qos: {prefetch: 1}
    by: shallow
  - mark
  - consume: {queue: shallow}
    by: shallow
  - await: {count: 1}
  - publish: {key: shallow, body: HIGH, priority: 9}
  - await-confirms
  - ack: {} # makes room for one more
    by: shallow
  - await: {body: HIGH}
  - measure: {name: position at prefetch 1, what: position, body: HIGH, at-least: 2, at-most: 2}
