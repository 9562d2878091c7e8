version: 1
about: A headers exchange sees the x-last-death headers of a dead letter, and not x-death.
steps:
  - declare-exchange: {exchange: dlx, type: headers}
  - declare-queue: {queue: last}
  - declare-queue: {queue: any}
  - declare-queue: {queue: work, args: {x-dead-letter-exchange: dlx}}
  - bind: {exchange: dlx, queue: last, args: {x-match: any-with-x, x-last-death-reason: rejected}}
  - bind: {exchange: dlx, queue: any, args: {x-match: any-with-x, x-death: null}}
  - publish: {key: work}
  - get: {queue: work, answer: reject}
  - expect: {queue: {name: last, ready: 1}}
  - expect: {queue: {name: any, ready: 0}}
