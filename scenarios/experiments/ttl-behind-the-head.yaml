# Only the message at the head of a queue expires. One with a short expiration that sits behind a long one
# stays until the long one has gone, so one queue cannot serve delays of different lengths.
#
# The cure is a queue for each delay.
version: 1
about: A short TTL waits behind a long one.
steps:
  - declare-queue: {queue: due}
  - consume: {queue: due, no-ack: true}
  - declare-queue:
      queue: classic
      args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: due}
  - declare-queue:
      queue: quorum
      args: {x-queue-type: quorum, x-dead-letter-exchange: "", x-dead-letter-routing-key: due}
  - declare-queue:
      queue: own
      args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: due}

  - publish: {key: classic, body: m1, expiration: "3000"}
  - publish: {key: classic, body: m2, expiration: "300"}
  - publish: {key: quorum, body: m3, expiration: "3000"}
  - publish: {key: quorum, body: m4, expiration: "300"}
  - publish: {key: own, body: m5, expiration: "300"}
  - await: {count: 5}

  - measure: {name: 300 ms behind 3000 ms - classic queue, what: delay, body: m2, at-least: 2900}
  - measure: {name: 300 ms behind 3000 ms - quorum queue, what: delay, body: m4, at-least: 2900}
  - measure: {name: 300 ms in a queue of its own, what: delay, body: m5, at-least: 299, at-most: 2000}
