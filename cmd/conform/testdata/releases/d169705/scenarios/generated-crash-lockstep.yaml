version: 1
profile: rabbitmq-4.2
mode: lockstep
seed: 7
steps:
  - confirm: {}
    channel: 2
  - confirm: {}
    by: other
  - declare-exchange: {exchange: x1, type: fanout, durable: true}
    by: other
  - declare-queue: {queue: q1, transient: true, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: q2}}
  - declare-queue: {queue: q2}
  - declare-queue: {queue: q3}
  - declare-queue: {queue: q4}
    by: other
  - declare-queue: {queue: q5}
  - bind: {exchange: x1, queue: q5, key: a}
    channel: 2
  - bind: {exchange: x1, queue: q1, key: b}
    by: other
  - publish: {key: q1, mandatory: true}
  - qos: {prefetch: 1}
    channel: 2
  - consume: {queue: q4, consumer: c1}
    channel: 2
  - consume: {queue: q4, consumer: c3}
    channel: 2
  - publish: {key: q1, mandatory: true}
  - qos: {prefetch: 3}
  - consume: {queue: q1, consumer: c1}
  - reject: {consumer: c1}
  - ack: {consumer: c1, multiple: true}
  - get: {queue: q2, no-ack: true}
    by: other
  - publish: {key: q4, delivery-mode: 2, batch: 2}
    by: other
    repeat: 2
  - reject: {consumer: c1}
    channel: 2
  - bind: {exchange: x1, queue: q3, key: b}
    by: other
  - reject: {consumer: c3, newest: true, requeue: true}
    channel: 2
  - consume: {queue: q2, consumer: c3}
    by: other
  - publish: {key: q5, mandatory: true, headers: {trace: [!int32 1, two, [true]], app: {inner: v, n: !int32 1}, x-own: !int32 -2147483648}, delivery-mode: 1, correlation-id: v, reply-to: Two Words}
  - publish: {key: q5, content-type: 語, content-encoding: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, headers: {trace: "", app: -9223372036854775808, x-own: !timestamp 1700000000}, delivery-mode: 2, correlation-id: "7", reply-to: v, message-id: text/plain, timestamp: 1, type: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, app-id: text/plain}
  - publish: {key: q5, mandatory: true, delivery-mode: 2}
  - publish: {key: q2, empty: true}
  - publish: {key: q1, delivery-mode: 2}
    repeat: 4
  - publish: {key: q2, mandatory: true, window: 3, batch: 5}
    channel: 2
    repeat: 4
  - publish: {key: q4, mandatory: true, delivery-mode: 2, correlation-id: v, timestamp: 4294967297, batch: 5}
    channel: 2
    repeat: 4
  - publish: {key: q5, delivery-mode: 2, window: 1, batch: 2}
    channel: 2
    repeat: 4
  - reject: {consumer: c1, requeue: true}
  - restart: {}
  - publish: {exchange: x1, key: a., content-type: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, content-encoding: "7", headers: {trace: false, app: [!int32 1, two, [true]], x-own: ""}, correlation-id: text/plain, reply-to: v, message-id: "7", timestamp: 1700000000, type: "7", app-id: "7"}
    by: other
  - consume: {queue: q4, consumer: c1}
    by: other
  - reject: {consumer: c1, skip: 2, requeue: true}
    by: other
  - publish: {exchange: x1, key: a, size: 16, headers: {h1: v}, delivery-mode: 2}
    channel: 2
  - ack: {consumer: c1, newest: true}
    by: other
  - get: {queue: q5, no-ack: true}
    by: other
  - qos: {prefetch: 3}
  - consume: {queue: q2, consumer: c3}
  - publish: {key: q2, delivery-mode: 2}
    by: other
    repeat: 3
  - declare-queue: {queue: q1, transient: true, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: q2}}
    channel: 2
  - publish: {key: q1, size: 8184, content-type: "7", content-encoding: Two Words, headers: {trace: {inner: v, n: !int32 1}, app: !timestamp 1700000000, x-own: !uint8 255}, delivery-mode: 2, correlation-id: Two Words, reply-to: Two Words, message-id: Two Words, timestamp: 4294967297, type: v, app-id: text/plain}
  - publish: {key: q1, mandatory: true, delivery-mode: 2}
  - publish: {key: q1, delivery-mode: 2}
  - publish: {key: q1, mandatory: true}
  - get: {queue: q2, no-ack: true}
