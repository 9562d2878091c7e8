version: 1
about: A policy's TTL spares what is waiting. With a TTL of 0 and no dead-letter exchange, a classic queue drops a new message even behind those.
steps:
  - confirm
  - declare-queue: {queue: work}
  - publish: {key: work}
  - await-confirms
  - set-policy: {name: now-or-never, pattern: ^work$, definition: {message-ttl: 0}}
  - publish: {key: work}
  - await-confirms
  - expect: {queue: {name: work, ready: 1}}
