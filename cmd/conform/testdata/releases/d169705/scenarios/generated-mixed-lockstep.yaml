version: 1
profile: rabbitmq-4.2
mode: lockstep
seed: 7
steps:
  - connect: {frame-max: 8192}
  - confirm: {}
    channel: 2
  - confirm: {}
  - declare-queue: {queue: q1, transient: true, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: q2}}
    channel: 256
  - declare-queue: {queue: q2}
    channel: 2
  - declare-queue: {queue: q3}
  - declare-queue: {queue: q4, transient: true}
    channel: 256
  - consume: {queue: q2, consumer: c1}
    channel: 256
  - publish: {key: q2, mandatory: true, delivery-mode: 2}
    channel: 256
    repeat: 2
  - cancel: {consumer: c1}
    channel: 256
  - qos: {}
    channel: 256
  - consume: {queue: q2, consumer: c1}
    channel: 256
  - publish: {key: q2, mandatory: true, delivery-mode: 2}
    repeat: 2
  - cancel: {consumer: c1}
    channel: 256
  - qos: {}
    channel: 256
  - consume: {queue: q2, consumer: c1, args: {x-priority: 10}}
    channel: 256
  - publish: {key: q2, headers: {app: {inner: v, n: !int32 1}, x-own: [!int32 1, two, [true]], CC: [q3]}, delivery-mode: 2, correlation-id: 語, type: text/plain, app-id: "7"}
    channel: 256
  - publish: {key: q2, mandatory: true, headers: {app: !float64 -2.25}, delivery-mode: 1}
    channel: 256
  - nack: {consumer: c1, requeue: true}
    channel: 256
  - reject: {consumer: c1, requeue: true}
    channel: 256
  - nack: {consumer: c1, skip: 1, requeue: true}
    channel: 256
  - nack: {consumer: c1, newest: true, requeue: true}
    channel: 256
  - disconnect: {}
  - qos: {prefetch: 1}
  - consume: {queue: q3, consumer: c3}
  - qos: {prefetch: 2}
  - consume: {queue: q3, consumer: c4, args: {x-priority: !int16 -1}}
  - publish: {key: q3, mandatory: true}
    channel: 256
    repeat: 6
  - cancel: {consumer: c3, no-wait: true}
  - qos: {prefetch: 1}
    channel: 2
  - consume: {queue: q4, consumer: c2}
    channel: 2
  - qos: {prefetch: 2}
    channel: 2
  - consume: {queue: q4, consumer: c3, server-named: true}
    channel: 2
  - publish: {key: q4, mandatory: true, delivery-mode: 2, expiration: "580"}
  - publish: {key: q4, size: 16367, content-encoding: "7", headers: {trace: true}, delivery-mode: 2, reply-to: v}
  - publish: {key: q4, mandatory: true, content-type: 語, content-encoding: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, headers: {trace: [!int32 1, two, [true]], app: !uint16 65535, x-own: 1099511627776}, correlation-id: v, reply-to: 語, message-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, timestamp: 1700000000, type: "7", app-id: text/plain}
  - publish: {key: q4, empty: true, delivery-mode: 2}
  - publish: {key: q4}
  - close-channel: {}
  - disconnect: {abrupt: true}
  - qos: {prefetch: 2}
  - consume: {queue: q2, consumer: c3}
  - publish: {key: q2}
  - cancel: {consumer: c3}
  - qos: {}
  - consume: {queue: q4, consumer: c3, exclusive: true, args: {x-priority: 1}}
  - publish: {key: q4, delivery-mode: 1, expiration: "580", type: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!}
    channel: 256
    repeat: 2
  - delete-queue: {queue: q1, if-unused: true}
    channel: 2
  - close-channel: {}
    channel: 2
  - qos: {prefetch: 5}
    channel: 2
  - nack: {consumer: c3}
  - reject: {consumer: c3, newest: true, requeue: true}
  - recover: {}
  - declare-queue: {queue: q1, transient: true, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: q2}}
    channel: 2
  - publish: {key: q1, content-encoding: text/plain, headers: {trace: !int32 -2147483648, app: false}, reply-to: "7", app-id: v}
  - publish: {key: q1, mandatory: true, delivery-mode: 2}
    channel: 2
    repeat: 3
  - wait: 200ms
  - declare-queue: {queue: q3, passive: true}
