version: 1
profile: rabbitmq-4.2
mode: lockstep
seed: 7
steps:
  - confirm: {}
  - confirm: {}
    channel: 256
  - declare-queue: {queue: q1, args: {x-queue-type: quorum}}
  - declare-queue: {queue: q2, args: {x-queue-type: quorum, x-single-active-consumer: true}}
  - publish: {key: q1}
  - get: {queue: q1}
  - ack: {}
  - publish: {key: q2, size: 4096, window: 1, batch: 5}
    channel: 256
  - consume: {queue: q2, consumer: c1}
  - ack: {all: true}
  - publish: {key: q1, delivery-mode: 2, window: 1}
    channel: 256
    repeat: 3
  - get: {queue: q1}
  - reject: {}
  - recover: {}
    channel: 256
  - publish: {key: q2, delivery-mode: 2}
    channel: 256
  - publish: {key: q2, delivery-mode: 2}
    channel: 256
  - ack: {consumer: c1}
  - reject: {consumer: c1}
  - get: {queue: q1}
    channel: 256
  - ack: {multiple: true}
    channel: 256
  - qos: {prefetch: 1}
  - consume: {queue: q1, consumer: c3}
  - ack: {consumer: c3, newest: true}
  - consume: {queue: q1, consumer: c3}
    channel: 256
  - publish: {key: q1, content-type: text/plain, headers: {trace: !float32 1.5, x-own: !float64 -2.25}, correlation-id: 語, message-id: Two Words, batch: 5}
    repeat: 2
  - cancel: {consumer: c3}
    channel: 256
  - qos: {prefetch: 4}
    channel: 256
  - consume: {queue: q1, consumer: c3}
    channel: 256
  - publish: {key: q1, content-type: text/plain, headers: {x-own: !float64 -2.25}, message-id: "7", type: text/plain}
    channel: 256
  - declare-queue: {queue: q1, passive: true}
    channel: 256
  - ack: {consumer: c3}
    channel: 256
  - recover: {}
    channel: 256
  - nack: {all: true}
    channel: 256
  - cancel: {consumer: c3}
  - qos: {prefetch: 2}
  - consume: {queue: q1, consumer: c3, server-named: true}
  - publish: {key: q1}
    channel: 256
  - recover: {}
  - ack: {consumer: c3, newest: true}
    channel: 256
  - publish: {key: q2, content-encoding: 語, headers: {trace: !float32 1.5, x-own: !uint32 4294967295}, timestamp: 1}
    channel: 256
    repeat: 6
  - nack: {consumer: c3, multiple: true}
    channel: 256
  - qos: {prefetch: 5}
  - recover: {}
  - publish: {key: q2, delivery-mode: 2, batch: 2}
    channel: 256
    repeat: 6
  - get: {queue: q1, no-ack: true}
  - ack: {consumer: c1, newest: true}
  - ack: {all: true}
  - recover: {}
    channel: 256
  - publish: {key: q1, headers: {trace: !bytes 0x00ceff, app: -9223372036854775808, x-own: [!int32 1, two, [true]]}, type: Two Words, window: 1, batch: 5}
    channel: 256
  - recover: {}
    channel: 256
  - cancel: {consumer: c3}
  - nack: {consumer: c3}
    channel: 256
  - publish: {key: q2, headers: {app: !timestamp 1700000000}, delivery-mode: 2, correlation-id: text/plain}
    channel: 256
  - publish: {key: q2, delivery-mode: 2}
    channel: 256
  - publish: {key: q2, size: 4095, delivery-mode: 2}
    channel: 256
  - ack: {consumer: c1, skip: 1}
  - ack: {consumer: c1}
