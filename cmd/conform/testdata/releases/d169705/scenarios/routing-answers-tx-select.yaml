# failed answers/tx.select
# want   a reply
# got    nothing
# why    the broker did not answer main
version: 1
profile: rabbitmq-4.2
mode: lockstep
without: [quorum, ttl, queue-expiry, dead-letter, max-length, priority]
seed: 6644066831905802833
steps:
  - connect: {frame-max: 8193}
  - connect: {frame-max: 8192}
    by: other
  - tx: {}
    channel: 2
  - confirm: {}
    by: other
    channel: 2047
  - declare-exchange: {exchange: x1, type: fanout, args: {alternate-exchange: nowhere}}
    by: other
    channel: 2
  - declare-exchange: {exchange: x2é, type: topic}
    channel: 2
  - declare-queue: {queue: q1é, transient: true}
    by: other
    channel: 2
  - declare-queue: {queue: q2, transient: true, exclusive: true}
    by: other
    channel: 2047
  - bind: {exchange: x2é, queue: q1é, key: a*.*.a.#}
    by: other
    channel: 2047
  - bind: {exchange: x2é, queue: q1é, key: a}
    by: other
    channel: 2047
  - bind: {exchange: x2é, to-exchange: x2é, key: a*.*.a.#}
    by: other
    channel: 2047
  - bind: {exchange: x2é, to-exchange: x1, key: a*.*.a.#, args: {note: twin}}
    channel: 2
  - bind: {exchange: x2é, to-exchange: x1, key: '#'}
    channel: 2
  - bind: {exchange: x2é, queue: q1é, key: a*}
    channel: 3
  - publish: {exchange: x2é, headers: {BCC: [b.b, a.]}, correlation-id: "7", message-id: Two Words}
    by: other
    channel: 2
  - publish: {key: q1é, mandatory: true, size: 8184, content-type: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, delivery-mode: 2, reply-to: Two Words, type: text/plain}
    by: other
    channel: 2047
  - publish: {exchange: x1, key: c, mandatory: true, delivery-mode: 1}
    by: other
    channel: 2
  - publish: {exchange: x2é, key: a*..a, mandatory: true, headers: {x-h: !int32 1}}
    channel: 2
  - commit: {}
    channel: 2
  - publish: {exchange: x1, key: c.b.A, mandatory: true, size: 4097, headers: {app: !int32 -2147483648, h2: true}, delivery-mode: 2, reply-to: Two Words, timestamp: 1, type: Two Words}
    channel: 3
  - publish: {exchange: x1, key: c, empty: true, delivery-mode: 2}
    by: other
    channel: 2
  - get: {queue: q1é, no-ack: true}
    by: other
    channel: 2047
  - publish: {key: q1é, mandatory: true}
    channel: 3
  - publish: {exchange: x2é, key: a.A.c, mandatory: true, headers: {h1: !int32 1}}
    channel: 2
  - publish: {exchange: x1, key: c, mandatory: true, content-type: Two Words, content-encoding: v, headers: {trace: !float64 -2.25, app: !timestamp 1700000000, x-own: -9223372036854775808}, correlation-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, reply-to: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, message-id: 語, timestamp: 1700000000, type: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, app-id: "7"}
    by: other
    channel: 2047
  - publish: {exchange: x2é, key: a*.b.a, headers: {CC: [a*.a.a.b., a]}}
    channel: 3
  - publish: {exchange: x1, key: c, mandatory: true}
    channel: 3
  - publish: {exchange: x2é, key: a*..ab.a.b.a, mandatory: true, size: 1000, headers: {h1: v, h2: ""}, delivery-mode: 2}
    channel: 2
  - publish: {exchange: x2é, key: a*, mandatory: true, empty: true}
    channel: 3
  - get: {queue: q1é, no-ack: true}
    by: other
    channel: 2047
  - publish: {exchange: x1, key: c, size: 16, delivery-mode: 2}
    by: other
    channel: 2047
  - publish: {exchange: x1, key: c}
    channel: 3
  - publish: {exchange: x2é, key: a*.b.a., mandatory: true, headers: {h1: w, CC: [a*.a.a.ab]}, delivery-mode: 2}
    channel: 2
  - commit: {}
    channel: 2
  - publish: {exchange: x1, key: c.ab}
    by: other
    channel: 2047
  - publish: {exchange: x2é, key: b.ab, content-type: Two Words, content-encoding: 語, headers: {trace: !uint32 4294967295, app: !uint32 4294967295, x-own: !int32 -2147483648}, delivery-mode: 2, correlation-id: text/plain, reply-to: text/plain, message-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, timestamp: 1700000000, type: text/plain, user-id: guest, app-id: Two Words}
    by: other
    channel: 2
  - qos: {prefetch: 1}
    by: other
    channel: 2
  - consume: {queue: q1é, consumer: c3}
    by: other
    channel: 2
  - publish: {exchange: x1, key: a, headers: {CC: [c]}}
    channel: 3
  - publish: {exchange: x2é, key: a*..a.a, mandatory: true, content-type: "7", content-encoding: "7", headers: {trace: !int32 -2147483648, app: !int16 -30000, x-own: !int32 0}, correlation-id: text/plain, reply-to: 語, message-id: 語, timestamp: 1700000000, type: text/plain, app-id: 語}
    channel: 2
  - commit: {}
    channel: 2
  - publish: {exchange: x1, key: a.b.ab, mandatory: true, headers: {trace: "", x-h: v}, correlation-id: 語, type: "7"}
    by: other
    channel: 2
  - get: {queue: q1é, no-ack: true}
    channel: 3
  - publish: {exchange: x2é, key: a*.b.a.A.b, content-type: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, content-encoding: Two Words, headers: {trace: "", app: !int32 -2147483648, x-own: 1099511627776, h1: "1", h3: null}, correlation-id: 語, reply-to: text/plain, message-id: Two Words, timestamp: 1, type: 語, app-id: text/plain}
    channel: 2
  - publish: {exchange: x1, key: c, mandatory: true, content-type: text/plain, content-encoding: v, headers: {app: 1099511627776, x-own: !int8 -128}, delivery-mode: 2, message-id: 語, type: Two Words, app-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!}
    by: other
    channel: 2047
  - publish: {exchange: x2é, key: ab, mandatory: true}
    channel: 2
  - publish: {key: q1é, mandatory: true, content-type: "7", content-encoding: text/plain, headers: {trace: 'long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long ', app: !uint16 65535, x-own: [!int32 1, two, [true]]}, correlation-id: text/plain, reply-to: v, message-id: Two Words, timestamp: 4294967297, type: 語, app-id: v}
    by: other
    channel: 2
  - ack: {consumer: c3, newest: true}
    by: other
    channel: 2
  - publish: {exchange: x1, key: A.a, mandatory: true, delivery-mode: 2}
    channel: 3
  - publish: {exchange: x2é, key: a}
    channel: 2
  - publish: {exchange: x1, key: c}
    by: other
    channel: 2
  - publish: {exchange: x2é, key: a, mandatory: true, size: 255, headers: {CC: [b.c.b, a*]}, delivery-mode: 2}
    channel: 3
  - publish: {exchange: x1, key: c, mandatory: true, headers: {x-own: 'long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long long '}, delivery-mode: 1, timestamp: 4294967297, type: "7"}
    channel: 3
  - publish: {exchange: x1, key: c.b.A, mandatory: true, headers: {h2: !int32 1}, delivery-mode: 2}
    channel: 3
  - publish: {key: q1é, mandatory: true, size: 1000, batch: 2}
    by: other
    channel: 2047
  - publish: {exchange: x2é, key: a*.ab.a, mandatory: true, size: 8183, headers: {trace: !int32 -2147483648, x-own: true, h2: "1", CC: [b.a]}, delivery-mode: 2, correlation-id: Two Words, timestamp: 4294967297}
    by: other
    channel: 2047
  - publish: {exchange: x2é, key: A, mandatory: true, delivery-mode: 2}
    channel: 2
  - commit: {}
    channel: 2
  - publish: {exchange: x2é, key: a*}
    channel: 3
  - publish: {exchange: x2é, key: a, size: 8184, headers: {x-own: {inner: v, n: !int32 1}}, delivery-mode: 2, correlation-id: text/plain}
    by: other
    channel: 2
  - publish: {exchange: x2é, key: a*..a.a.b, mandatory: true, content-type: 語, headers: {trace: false}, delivery-mode: 2, correlation-id: "7", reply-to: Two Words, message-id: 語}
    by: other
    channel: 2047
  - publish: {exchange: x2é, key: a*.ab.ab.a.a, mandatory: true, headers: {trace: !decimal 12345e-2, BCC: [a*.A.a, b.a]}, correlation-id: text/plain, timestamp: 4294967297, type: 語}
    channel: 3
  - publish: {exchange: x2é, key: a*.b.a.a.b, mandatory: true, content-type: 語, content-encoding: Two Words, headers: {trace: !bytes 0x00ceff, app: null, x-own: true}, correlation-id: v, reply-to: text/plain, message-id: ééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééééé!, timestamp: 4294967297, type: text/plain, app-id: text/plain}
    by: other
    channel: 2047
  - get: {queue: q1é}
    by: other
    channel: 2047
