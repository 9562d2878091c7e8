# failed bind/no-queue/extra-declare-ok
# want   ch2047 queue.bind-ok
# got    ch1 exchange.declare-ok
# why    the broker differs from the reference at step 10 (bind)
version: 1
profile: rabbitmq-4.2
mode: lockstep
without: [quorum, ttl, queue-expiry, dead-letter, max-length, priority]
seed: 14329444552056579258
steps:
  - confirm: {}
    channel: 2047
  - confirm: {}
  - declare-exchange: {exchange: x1, type: topic, args: {alternate-exchange: x3}}
    channel: 2047
  - declare-exchange: {exchange: x2'", type: fanout, args: {alternate-exchange: nowhere}}
    channel: 2047
  - declare-exchange: {exchange: x3, type: direct, durable: true, internal: true}
    channel: 2047
  - declare-queue: {queue: q1}
    channel: 2047
  - declare-queue: {queue: q2}
  - declare-queue: {queue: q3, transient: true}
  - declare-queue: {queue: q4/語, no-wait: true}
  - bind: {exchange: x1, queue: q4/語, key: b.a}
    channel: 2047
  - bind: {exchange: x2'", queue: q3, key: '#'}
    channel: 2047
  - bind: {exchange: x1, queue: q3}
    channel: 2047
  - bind: {exchange: x3, queue: q4/語, key: '#'}
    channel: 2047
  - bind: {exchange: x2'", queue: q4/語, key: '*'}
  - bind: {exchange: x3, queue: q1, key: A}
    channel: 2047
  - bind: {exchange: x2'", queue: q1, key: '#'}
    channel: 2047
  - bind: {exchange: x2'", queue: q1, key: '#'}
    channel: 2047
  - bind: {exchange: x3, queue: q1, key: a}
  - publish: {exchange: x1, key: b.a, mandatory: true, headers: {h1: !float64 1, h3: !int32 1}}
    channel: 2047
  - bind: {exchange: x3, queue: q2, key: A}
    channel: 2047
  - delete-exchange: {exchange: x3}
  - declare-exchange: {exchange: x3, type: direct, durable: true, internal: true}
  - publish: {key: q3, batch: 2}
    channel: 2047
  - publish: {exchange: x2'", key: '#'}
    channel: 2047
  - bind: {exchange: x2'", to-exchange: x2'", key: b}
    channel: 2047
  - bind: {exchange: x3, queue: q4/語, key: b}
  - publish: {exchange: x2'", key: b, mandatory: true}
    channel: 2047
  - bind: {exchange: x2'", queue: q4/語, key: b}
    channel: 2047
  - publish: {exchange: x1, key: .a, delivery-mode: 2, type: "7"}
  - delete-exchange: {exchange: x1}
  - declare-exchange: {exchange: x1, type: direct}
  - publish: {exchange: x1, mandatory: true, content-type: text/plain, content-encoding: v, headers: {trace: text, app: !int16 -30000, x-own: {inner: v, n: !int32 1}}, correlation-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, reply-to: Two Words, message-id: v, timestamp: 1, type: "7", app-id: Two Words}
    channel: 2047
  - publish: {exchange: x1, key: c, mandatory: true}
    channel: 2047
  - publish: {exchange: x2'", key: b.ab.a, mandatory: true, content-type: Two Words, content-encoding: text/plain, headers: {trace: -9223372036854775808, app: null, x-own: true}, correlation-id: Two Words, reply-to: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, message-id: v, timestamp: 4294967297, type: "7", app-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!}
  - bind: {exchange: x3, to-exchange: x2'", key: b, args: {note: twin}}
  - bind: {exchange: x3, queue: q1, key: '#'}
    channel: 2047
  - unbind: {exchange: x2'", queue: q1, key: '#'}
    channel: 2047
  - publish: {exchange: x2'", key: '#', mandatory: true, headers: {x-h: true}, delivery-mode: 1}
    channel: 2047
  - publish: {key: q1, content-type: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, content-encoding: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, correlation-id: 語, app-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!}
    channel: 2047
  - publish: {exchange: x1, key: c, mandatory: true, content-type: text/plain, content-encoding: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, headers: {trace: -9223372036854775808}, reply-to: Two Words, message-id: 語}
  - delete-queue: {queue: q4/語}
  - declare-queue: {queue: q4/語}
  - publish: {exchange: x1, key: c, mandatory: true, headers: {h3: !int32 1}}
  - publish: {exchange: x1, key: c.A.b}
  - publish: {exchange: x1, key: c, delivery-mode: 2}
  - publish: {exchange: x1, key: c, mandatory: true}
  - bind: {exchange: x1, queue: q2, key: a}
    channel: 2047
  - publish: {exchange: x1, key: a, headers: {h1: "1"}, delivery-mode: 2}
  - unbind: {exchange: x3, queue: q4/語, key: b}
  - declare-queue: {queue: q4/語, passive: true}
  - publish: {exchange: x2'", key: '#', mandatory: true, headers: {BCC: [b, ab.A.b]}}
    channel: 2047
  - publish: {exchange: x1, key: ab.b.a.A, mandatory: true, headers: {h3: !int32 1}}
    channel: 2047
  - publish: {exchange: x1, key: a, content-type: "7", content-encoding: text/plain, headers: {app: [!int32 1, two, [true]], x-own: false, x-h: null}, delivery-mode: 1, correlation-id: text/plain, reply-to: 語, message-id: 語, timestamp: 1, type: text/plain, app-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!}
    channel: 2047
  - publish: {exchange: x2'", key: a.b.b, mandatory: true, headers: {h1: w}}
    channel: 2047
  - publish: {exchange: x1, key: a, empty: true, headers: {h1: ""}, delivery-mode: 1}
  - publish: {exchange: x2'", key: '*', headers: {trace: !timestamp 1700000000, app: {inner: v, n: !int32 1}, x-own: !float32 1.5}}
    channel: 2047
