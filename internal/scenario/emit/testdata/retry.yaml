version: 1
about: A rejected message comes back through a wait queue, and the program has one of most things.
network: {latency: 1ms}
existing:
  queues: [{name: wait, durable: true}]
  policies:
    - {name: retry, pattern: ^wait$, definition: {message-ttl: 50, dead-letter-exchange: "", dead-letter-routing-key: work}}
steps:
  - declare-queue: {queue: work, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: wait}}
  - confirm
  - publish: {key: work, body: "job-{n}", size: 100, window: 2, headers: {small: !int8 1, list: [1.5, true]}}
    repeat: 3
  - expect: {confirmed: {acked: 3}}

  - {qos: {prefetch: 2}, by: worker}
  - {consume: {queue: work}, by: worker}
  - {expect: {delivery: {redelivered: false}, body: job-1}, by: worker}
  - {expect: {body: job-2, delivery: {}}, by: worker}
  - {expect: {nothing: 20ms}, by: worker}
  - mark
  - {reject: {newest: true}, by: worker}
  - {expect: {body: job-3, delivery: {}}, by: worker}
  - expect: {queue: {name: work, ready: 1, consumers: 1}}
  - {disconnect: {abrupt: true}, by: worker}
  - expect: {queue: {name: work, ready: 3}}
  - {consume: {queue: work, answers: [ack], work: 1ms}, by: successor}
  - await: {count: 3, of: acks}
  - measure: {name: redeliveries, of: redeliveries, at-least: 2, at-most: 2}

  - declare-queue: {queue: replies, server-named: true}
  - bind: {queue: replies, exchange: amq.fanout}
  - publish: {exchange: amq.fanout, body: reply}
  - await-confirms
  - get: {queue: replies, answer: ack}
  - expect: {body: reply, delivery: {}}

  - publish: {key: nowhere, mandatory: true, body: lost}
  - expect: {method: {basic.return: {reply-code: 312}}, body: lost}
  - declare-queue: {queue: missing, passive: true}
  - expect: {method: {channel.close: {reply-code: 404}}}
  # From here on it is written as a capture is.
  - {connect: {heartbeat: 1m0s, capabilities: {authentication_failure_close: true, connection.blocked: true, consumer_cancel_notify: true}}, by: c1}
  - {send: {method: {queue.declare: {queue: calls, exclusive: true}}}, by: c1}
  - {expect: {method: {queue.declare-ok: {queue: calls}}}, by: c1}
  - {send: {method: {basic.consume: {queue: amq.rabbitmq.reply-to, consumer-tag: caller, no-ack: true}}}, by: c1}
  - {expect: {method: {basic.consume-ok: {consumer-tag: caller}}}, by: c1}
  - {send: {method: {basic.publish: {routing-key: calls}}, properties: {reply-to: amq.rabbitmq.reply-to, priority: 0}, body: ping}, by: c1}
  - {send: {method: {basic.get: {queue: calls, no-ack: true}}}, by: c1}
  - {expect: {method: {basic.get-ok: {}}, properties: {reply-to: amq.rabbitmq.reply-to.g1h2captured}, body: ping}, by: c1}
  - {send: {method: {basic.publish: {routing-key: amq.rabbitmq.reply-to.g1h2captured}}, body: pong}, by: c1}
  - {expect: {method: {basic.deliver: {consumer-tag: caller}}, body: pong}, by: c1}
  - {confirm: {}, by: c1}
  - {send: {method: {queue.declare: {queue: missing, passive: true}}}, by: c1}
  - {expect: {method: {channel.close: {reply-code: 404}}}, by: c1}
  - {open-channel: {}, by: c1}
  - {tx: {}, by: c1}
  - {commit: {}, by: c1}
