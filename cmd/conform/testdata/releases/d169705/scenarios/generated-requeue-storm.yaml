version: 1
profile: rabbitmq-4.2
mode: storm
seed: 9
latitude: true
faults:
  - {do: reset, before: basic.publish, nth: 3, connection: publisher-2}
  - {do: stall, before: confirm, nth: 3, connection: publisher-2, for: 2ms, to: broker}
steps:
  - declare-queue: {queue: dead}
  - declare-queue: {queue: q1, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
  - declare-queue: {queue: q2, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
  - consume: {queue: dead, no-ack: true}
  - wait: 5ms
    by: consumer-1
    channel: 256
  - qos: {prefetch: 5}
    by: consumer-1
    channel: 256
  - consume: {queue: q2, consumer: c5, answers: [nack-requeue, ack, nack-requeue-multiple], work: 1ms, parallel: true, poison: {every: 2, answer: nack-requeue, laps: 5}, limit: 11}
    by: consumer-1
    channel: 256
  - wait: 5ms
    by: consumer-1
    channel: 256
  - close-channel: {}
    by: consumer-1
    channel: 256
  - wait: 12ms
    by: consumer-1
    channel: 256
  - qos: {prefetch: 5}
    by: consumer-1
    channel: 256
  - consume: {queue: q1, consumer: c10, answers: [ack], work: 1ms, parallel: true, poison: {every: 3, answer: nack-requeue-multiple, laps: 5}}
    by: consumer-1
    channel: 256
  - wait: 2ms
    by: consumer-1
    channel: 256
  - disconnect: {}
    by: consumer-1
    channel: 256
  - qos: {prefetch: 5}
    by: consumer-1
    channel: 256
  - consume: {queue: q1, consumer: c14, answers: [ack], work: 1ms, parallel: true}
    by: consumer-1
    channel: 256
  - wait: 12ms
    by: consumer-1
    channel: 256
  - disconnect: {abrupt: true}
    by: consumer-1
    channel: 256
  - wait: 1ms
    by: consumer-2
    channel: 2047
  - get: {queue: q1, answer: nack-requeue}
    by: consumer-2
    channel: 2047
    repeat: 4
    every: 1ms
  - wait: 5ms
    by: consumer-2
    channel: 2047
  - qos: {prefetch: 1}
    by: consumer-2
    channel: 2047
  - consume: {queue: q1, consumer: c21, answers: [ack], work: 1ms, poison: {every: 3, answer: reject-requeue, laps: 5}}
    by: consumer-2
    channel: 2047
  - disconnect: {abrupt: true}
    by: consumer-2
    channel: 2047
  - wait: 1ms
    by: consumer-3
  - consume: {queue: q1, consumer: c25, args: {x-priority: !int8 -1}, answers: [ack], work: 1ms, poison: {every: 1, answer: nack-requeue-multiple, laps: 1}}
    by: consumer-3
  - wait: 5ms
    by: consumer-3
  - close-channel: {}
    by: consumer-3
  - confirm: {}
    by: publisher-1
    channel: 2
  - wait: 5ms
    by: publisher-1
    channel: 2
  - publish: {key: q2, headers: {app: !timestamp 1700000000, x-own: -9223372036854775808}, delivery-mode: 2, correlation-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, window: 3}
    by: publisher-1
    channel: 2
    repeat: 2
  - wait: 12ms
    by: publisher-1
    channel: 2
  - publish: {key: q2}
    by: publisher-1
    channel: 2
    repeat: 2
    every: 1ms
  - wait: 1ms
    by: publisher-2
    channel: 4
  - publish: {key: q2}
    by: publisher-2
    channel: 4
    repeat: 3
  - wait: 2ms
    by: publisher-2
    channel: 4
  - publish: {key: q2, delivery-mode: 2}
    by: publisher-2
    channel: 4
  - disconnect: {}
    by: publisher-2
    channel: 4
  - wait: 2ms
    by: publisher-2
    channel: 4
  - publish: {key: q1, headers: {x-own: true}, delivery-mode: 2, type: Two Words}
    by: publisher-2
    channel: 4
    repeat: 3
    every: 1ms
  - disconnect: {abrupt: true}
    by: publisher-2
    channel: 4
  - wait: 12ms
    by: publisher-2
    channel: 4
  - publish: {key: q1, content-type: "7", content-encoding: text/plain, headers: {trace: !int32 -2147483648, app: !uint16 65535, x-own: 'long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long '}, correlation-id: "7", reply-to: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, message-id: 語, timestamp: 4294967297, type: "7", app-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!}
    by: publisher-2
    channel: 4
    repeat: 2
  - wait: 1ms
    by: inspector
  - declare-queue: {queue: q1, passive: true}
    by: inspector
  - wait: 1ms
    by: inspector
  - declare-queue: {queue: q1, passive: true}
    by: inspector
  - declare-queue: {queue: q2, passive: true}
    by: inspector
  - wait: 2ms
