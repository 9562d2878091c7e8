version: 1
about: A delivery limit that a policy lowers holds for a message that is being retried.
steps:
  - declare-queue: {queue: work, args: {x-queue-type: quorum, x-delivery-limit: 5}}
  - publish: {key: work}
  - get: {queue: work, answer: reject-requeue}
  - expect: {body: m1}
  - set-policy: {name: once-more, pattern: ^work$, definition: {delivery-limit: 1}}
  - get: {queue: work, answer: reject-requeue}
  - expect: {body: m1}
  - wait: 200ms
  - expect: {queue: {name: work, ready: 0}}
