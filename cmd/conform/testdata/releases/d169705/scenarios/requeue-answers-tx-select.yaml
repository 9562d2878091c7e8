# failed answers/tx.select
# want   a reply
# got    nothing
# why    the broker did not answer main
version: 1
profile: rabbitmq-4.2
mode: lockstep
without: [quorum, ttl, queue-expiry, dead-letter, max-length, priority]
seed: 17624293763145323102
steps:
  - tx: {}
    channel: 2047
  - declare-queue: {queue: q1}
  - publish: {key: q1, reply-to: Two Words, type: v}
    repeat: 2
  - get: {queue: q1}
    channel: 2
  - reject: {requeue: true}
    channel: 2
  - qos: {prefetch: 3}
  - consume: {queue: q1, consumer: c2, server-named: true}
  - nack: {consumer: c2, requeue: true}
  - ack: {consumer: c2}
  - reject: {consumer: c2, newest: true, requeue: true}
  - nack: {consumer: c2, requeue: true}
  - nack: {consumer: c2, requeue: true}
  - qos: {prefetch: 5}
  - nack: {consumer: c2, requeue: true}
  - reject: {consumer: c2, requeue: true}
  - publish: {key: q1}
    channel: 2
  - close-channel: {}
  - get: {queue: q1}
    channel: 2
  - recover: {}
    channel: 2
  - get: {queue: q1}
    channel: 2
  - reject: {requeue: true}
    channel: 2
  - qos: {prefetch: 2}
    channel: 2047
  - consume: {queue: q1, consumer: c2}
    channel: 2047
  - close-channel: {}
    channel: 2047
  - get: {queue: q1}
    channel: 2047
  - nack: {multiple: true, requeue: true}
    channel: 2047
  - qos: {prefetch: 3}
    channel: 2047
  - qos: {prefetch: 5}
    channel: 2
  - publish: {key: q1}
    channel: 2047
  - recover: {}
  - close-channel: {}
    channel: 2047
  - disconnect: {abrupt: true}
  - publish: {key: q1, headers: {x-own: !int32 -2147483648}, correlation-id: "7", reply-to: Two Words}
    repeat: 4
  - publish: {key: q1}
    channel: 2
  - qos: {prefetch: 1}
  - consume: {queue: q1, consumer: c3}
  - publish: {key: q1, delivery-mode: 2}
    channel: 2
    repeat: 2
  - cancel: {consumer: c3}
  - qos: {}
  - consume: {queue: q1, consumer: c3}
  - publish: {key: q1}
    channel: 2
    repeat: 2
  - publish: {key: q1, size: 1000}
    repeat: 4
  - qos: {prefetch: 3}
  - consume: {queue: q1, consumer: c4}
