# N equal consumers share 160 messages that take 10 ms each, and finish in 1600 / N ms.
version: 1
about: With N equal consumers, the time for a backlog falls as 1/N.
steps:
  - qos: {prefetch: 1} # for each consumer, not for the channel
  - open-channel:
    by: producer

  - declare-queue: {queue: for-1}
  - consume: {queue: for-1, consumer: for-1/1, answers: [ack], work: 10ms}
  - mark
  - publish: {key: for-1}
    by: producer
    repeat: 160
  - await: {count: 160, of: acks}
  - measure: {name: 1 consumer, what: elapsed, of: acks, at-least: 1600}

  - declare-queue: {queue: for-2}
  - consume: {queue: for-2, consumer: for-2/1, answers: [ack], work: 10ms}
  - consume: {queue: for-2, consumer: for-2/2, answers: [ack], work: 10ms}
  - mark
  - publish: {key: for-2}
    by: producer
    repeat: 160
  - await: {count: 160, of: acks}
  - measure: {name: 2 consumers, what: elapsed, of: acks, at-least: 800}

  - declare-queue: {queue: for-4}
  - consume: {queue: for-4, consumer: for-4/1, answers: [ack], work: 10ms}
  - consume: {queue: for-4, consumer: for-4/2, answers: [ack], work: 10ms}
  - consume: {queue: for-4, consumer: for-4/3, answers: [ack], work: 10ms}
  - consume: {queue: for-4, consumer: for-4/4, answers: [ack], work: 10ms}
  - mark
  - publish: {key: for-4}
    by: producer
    repeat: 160
  - await: {count: 160, of: acks}
  - measure: {name: 4 consumers, what: elapsed, of: acks, at-least: 400}

  - declare-queue: {queue: for-8}
  - consume: {queue: for-8, consumer: for-8/1, answers: [ack], work: 10ms}
  - consume: {queue: for-8, consumer: for-8/2, answers: [ack], work: 10ms}
  - consume: {queue: for-8, consumer: for-8/3, answers: [ack], work: 10ms}
  - consume: {queue: for-8, consumer: for-8/4, answers: [ack], work: 10ms}
  - consume: {queue: for-8, consumer: for-8/5, answers: [ack], work: 10ms}
  - consume: {queue: for-8, consumer: for-8/6, answers: [ack], work: 10ms}
  - consume: {queue: for-8, consumer: for-8/7, answers: [ack], work: 10ms}
  - consume: {queue: for-8, consumer: for-8/8, answers: [ack], work: 10ms}
  - mark
  - publish: {key: for-8}
    by: producer
    repeat: 160
  - await: {count: 160, of: acks}
  - measure: {name: 8 consumers, what: elapsed, of: acks, at-least: 200}
