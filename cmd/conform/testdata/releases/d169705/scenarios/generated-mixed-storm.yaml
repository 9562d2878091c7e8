version: 1
profile: rabbitmq-4.2
mode: storm
seed: 21
latitude: true
network: {latency: 1ms, jitter: 1ms, split: true}
faults:
  - {do: reset, after: basic.ack, connection: consumer-1}
steps:
  - declare-queue: {queue: dead}
  - declare-queue: {queue: q1, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
  - declare-queue: {queue: q2, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: dead, x-max-length-bytes: 4096}}
  - declare-queue: {queue: q3, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
  - consume: {queue: dead, no-ack: true}
  - declare-exchange: {exchange: all, type: fanout, durable: true}
  - bind: {exchange: all, queue: q1}
  - bind: {exchange: all, queue: q2}
  - bind: {exchange: all, queue: q3}
  - wait: 5ms
    by: consumer-1
    channel: 2
  - qos: {prefetch: 2}
    by: consumer-1
    channel: 2
  - consume: {queue: q2, consumer: c10, answers: [nack-requeue, ack, nack-requeue], parallel: true, limit: 6}
    by: consumer-1
    channel: 2
  - qos: {prefetch: 1}
    by: consumer-1
    channel: 2
  - consume: {queue: q2, consumer: c12, answers: [ack], work: 3ms, poison: {every: 1, answer: nack-requeue, laps: 4}}
    by: consumer-1
    channel: 2
  - wait: 1ms
    by: consumer-1
    channel: 2
  - qos: {prefetch: 1}
    by: consumer-1
    channel: 2
  - consume: {queue: q1, consumer: c15, answers: [nack-requeue, ack, nack-requeue-multiple], poison: {every: 1, answer: nack-requeue-multiple, laps: 1}, limit: 4}
    by: consumer-1
    channel: 2
  - cancel: {consumer: c15}
    by: consumer-1
    channel: 2
  - confirm: {}
    by: publisher-1
    channel: 3
  - wait: 1ms
    by: publisher-1
    channel: 3
  - publish: {key: q3, delivery-mode: 2, batch: 4}
    by: publisher-1
    channel: 3
    repeat: 6
  - wait: 5ms
    by: publisher-1
    channel: 3
  - publish: {exchange: all, expiration: "60", batch: 4}
    by: publisher-1
    channel: 3
    repeat: 2
  - wait: 1ms
    by: publisher-1
    channel: 3
  - publish: {key: q2, mandatory: true}
    by: publisher-1
    channel: 3
  - wait: 12ms
    by: publisher-1
    channel: 3
  - publish: {key: q2, size: 16369, delivery-mode: 2, window: 1}
    by: publisher-1
    channel: 3
  - confirm: {}
    by: publisher-2
  - wait: 12ms
    by: publisher-2
  - publish: {key: q1, delivery-mode: 2, expiration: "10", window: 3}
    by: publisher-2
    repeat: 4
  - wait: 5ms
    by: publisher-2
  - publish: {key: q2, mandatory: true, headers: {x-own: true}, reply-to: 語}
    by: publisher-2
    repeat: 6
  - wait: 12ms
    by: publisher-2
  - publish: {key: q1, mandatory: true}
    by: publisher-2
    repeat: 3
    every: 1ms
  - wait: 12ms
    by: publisher-2
  - publish: {key: q3, mandatory: true, delivery-mode: 2, expiration: "10", window: 1}
    by: publisher-2
    repeat: 4
  - declare-queue: {queue: q1, passive: true}
    by: inspector
  - wait: 1ms
    by: inspector
  - declare-queue: {queue: q1, passive: true}
    by: inspector
  - declare-queue: {queue: q3, passive: true}
    by: inspector
  - wait: 5ms
    by: meddler
  - publish: {exchange: missing}
    by: meddler
  - wait: 70ms
  - wait: 5ms
    by: consumer-1
    channel: 3
  - get: {queue: q2, answer: ack}
    by: consumer-1
    channel: 3
    every: 3ms
  - confirm: {}
    by: publisher-1
  - publish: {exchange: all, headers: {app: !bytes 0x00ceff}, delivery-mode: 2, correlation-id: v, reply-to: 語, window: 3}
    by: publisher-1
    repeat: 2
  - wait: 2ms
    by: publisher-1
  - publish: {key: q3, headers: {trace: text}, delivery-mode: 2, correlation-id: v, timestamp: 1700000000, type: "7", app-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!}
    by: publisher-1
    repeat: 4
    every: 1ms
  - wait: 2ms
    by: publisher-1
  - publish: {exchange: all, size: 16368, delivery-mode: 2, batch: 2}
    by: publisher-1
  - confirm: {}
    by: publisher-2
    channel: 2
  - publish: {key: q2, headers: {app: !decimal 12345e-2}, delivery-mode: 2, correlation-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, reply-to: 語, app-id: Two Words}
    by: publisher-2
    channel: 2
    repeat: 2
  - wait: 1ms
    by: publisher-2
    channel: 2
  - publish: {key: q2, mandatory: true}
    by: publisher-2
    channel: 2
    repeat: 9
  - declare-queue: {queue: q1, passive: true}
    by: inspector
  - wait: 2ms
    by: inspector
  - declare-queue: {queue: q1, passive: true}
    by: inspector
  - wait: 12ms
    by: inspector
  - declare-queue: {queue: q3, passive: true}
    by: inspector
  - wait: 25ms
