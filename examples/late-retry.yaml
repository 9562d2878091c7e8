# This file fails, on RabbitMQ too: it states a belief that is wrong.
version: 1
about: A retry with a delay of 1 s comes back within 2 s.
steps:
  - declare-queue: {queue: work}
  - declare-queue:
      queue: retry
      args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: work}
  - consume: {queue: work, answers: [ack]}
  - publish: {key: retry, body: fifth-attempt, expiration: "60000"}
  - publish: {key: retry, body: first-attempt, expiration: "1000"}
  - await: {body: first-attempt}
  - measure: {name: delay of the first attempt, what: delay, body: first-attempt, at-most: 2000}
