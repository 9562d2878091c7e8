version: 1
about: A quorum queue tries 32 kept letters at a time, so that many without a route hold up one that has a route.
steps:
  - confirm
  - declare-exchange: {exchange: in, type: fanout}
  - declare-exchange: {exchange: dlx}
  - declare-queue: {queue: dead}
  - declare-queue:
      queue: work
      args: {x-queue-type: quorum, x-overflow: reject-publish, x-dead-letter-strategy: at-least-once, x-dead-letter-exchange: dlx, x-message-ttl: 0}
  - bind: {exchange: in, queue: work}
  - bind: {exchange: dlx, queue: dead, key: routed}
  - consume: {queue: dead}
  - {publish: {exchange: in, key: lost}, repeat: 31}
  - publish: {exchange: in, key: routed, body: passes}
  - expect: {body: passes}
  - publish: {exchange: in, key: lost}
  - publish: {exchange: in, key: routed, body: waits}
  - expect: {nothing: 500ms}
