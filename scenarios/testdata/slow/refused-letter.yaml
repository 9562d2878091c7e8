version: 1
about: A letter that one of two targets refused goes to that one alone, three minutes later. It stays if only the other is still bound.
steps:
  - confirm
  - declare-exchange: {exchange: in, type: fanout}
  - declare-exchange: {exchange: dlx}
  - declare-queue: {queue: open}
  - declare-queue: {queue: full, args: {x-max-length: 1, x-overflow: reject-publish}}
  - declare-queue:
      queue: work
      args: {x-queue-type: quorum, x-overflow: reject-publish, x-dead-letter-strategy: at-least-once, x-dead-letter-exchange: dlx, x-message-ttl: 0}
  - bind: {exchange: in, queue: work}
  - bind: {exchange: dlx, queue: open, key: a}
  - bind: {exchange: dlx, queue: open, key: b}
  - bind: {exchange: dlx, queue: full, key: a}
  - bind: {exchange: dlx, queue: full, key: b}
  - publish: {key: full}
  - await-confirms
  - publish: {exchange: in, key: a, body: arrives}
  - publish: {exchange: in, key: b, body: stays}
  - expect: {queue: {name: open, ready: 2}}
  - wait: 1s
  - purge: {queue: full}
  - unbind: {exchange: dlx, queue: full, key: b}
  - consume: {queue: full}
  - expect: {nothing: 170s}
  - wait: 15s
  - set-policy: {name: any-change-retries, pattern: ^work$, definition: {max-length: 0}}
  - expect: {body: arrives}
  - expect: {queue: {name: open, ready: 2}}
  - wait: 1s
  # Only the letter that it keeps puts the queue over its limit.
  - {confirm: {}, channel: 2}
  - {publish: {key: work}, channel: 2}
  - {expect: {confirmed: {acked: 0, nacked: 1}}, channel: 2}
