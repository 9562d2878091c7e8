version: 1
about: A retried letter reaches its other targets, and stays in its queue for the one that would make a loop.
steps:
  - confirm
  - declare-queue: {queue: dead}
  - declare-queue:
      queue: work
      args: {x-queue-type: quorum, x-overflow: reject-publish, x-dead-letter-strategy: at-least-once, x-dead-letter-exchange: dlx, x-message-ttl: 0}
  - publish: {key: work}
  - await-confirms
  - wait: 300ms
  - declare-exchange: {exchange: dlx, type: fanout}
  - bind: {exchange: dlx, queue: dead}
  - bind: {exchange: dlx, queue: work}
  - set-policy: {name: any-change-retries, pattern: ^work$, definition: {max-length: 0}}
  - expect: {queue: {name: dead, ready: 1}}
  - wait: 300ms
  # Only the letter that it keeps puts the queue over its limit.
  - {confirm: {}, channel: 2}
  - {publish: {key: work}, channel: 2}
  - {expect: {confirmed: {acked: 0, nacked: 1}}, channel: 2}
