version: 1
profile: rabbitmq-4.2
mode: storm
seed: 9
latitude: true
steps:
  - declare-queue: {queue: q1}
  - declare-queue: {queue: q2}
  - declare-exchange: {exchange: all, type: fanout, durable: true}
  - bind: {exchange: all, queue: q1}
  - bind: {exchange: all, queue: q2}
  - get: {queue: q1, answer: ack}
    by: consumer-1
    channel: 256
  - wait: 2ms
    by: consumer-1
    channel: 256
  - get: {queue: q1, answer: reject-requeue}
    by: consumer-1
    channel: 256
    repeat: 2
  - qos: {prefetch: 1}
    by: consumer-1
    channel: 256
  - consume: {queue: q1, consumer: c8, no-ack: true}
    by: consumer-1
    channel: 256
  - wait: 12ms
    by: consumer-2
    channel: 2
  - qos: {prefetch: 5}
    by: consumer-2
    channel: 2
  - consume: {queue: q2, consumer: c11, answers: [ack], work: 1ms, parallel: true}
    by: consumer-2
    channel: 2
  - qos: {prefetch: 2}
    by: consumer-2
    channel: 2
  - consume: {queue: q1, consumer: c13, answers: [ack], work: 8ms, poison: {every: 3, answer: nack-requeue, laps: 5}, limit: 1}
    by: consumer-2
    channel: 2
  - consume: {queue: q1, consumer: c15, answers: [hold, ack-multiple], work: 8ms}
    by: consumer-2
    channel: 2
  - wait: 2ms
    by: publisher-1
    channel: 4
  - publish: {key: q1, headers: {trace: !int16 -30000}, delivery-mode: 2, app-id: 語}
    by: publisher-1
    channel: 4
    repeat: 2
  - wait: 2ms
    by: publisher-1
    channel: 4
  - publish: {exchange: all, size: 4095, delivery-mode: 2}
    by: publisher-1
    channel: 4
    repeat: 6
  - wait: 1ms
    by: publisher-1
    channel: 4
  - publish: {key: q1, size: 256}
    by: publisher-1
    channel: 4
  - disconnect: {}
    by: publisher-1
    channel: 4
  - wait: 2ms
    by: publisher-1
    channel: 4
  - publish: {key: q1, content-type: v, content-encoding: Two Words, headers: {trace: !int32 -2147483648, app: !float32 1.5, x-own: !uint8 255}, correlation-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, reply-to: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, message-id: 語, timestamp: 4294967297, type: v, app-id: 語}
    by: publisher-1
    channel: 4
    repeat: 6
  - crash: {}
  - confirm: {}
    by: publisher-1
  - wait: 12ms
    by: publisher-1
  - publish: {exchange: all, delivery-mode: 2, priority: 4, batch: 1}
    by: publisher-1
  - publish: {key: q2, content-encoding: Two Words, headers: {app: !timestamp 1700000000}, delivery-mode: 2, correlation-id: text/plain, timestamp: 4294967297, type: Two Words, window: 3}
    by: publisher-1
    repeat: 4
  - wait: 12ms
    by: publisher-1
  - publish: {key: q2, delivery-mode: 1, batch: 2}
    by: publisher-1
  - wait: 2ms
    by: publisher-1
  - publish: {exchange: all, size: 16367, delivery-mode: 2, window: 3}
    by: publisher-1
    repeat: 3
  - wait: 1ms
    by: inspector
  - declare-queue: {queue: q2, passive: true}
    by: inspector
  - declare-queue: {queue: q2, passive: true}
    by: inspector
