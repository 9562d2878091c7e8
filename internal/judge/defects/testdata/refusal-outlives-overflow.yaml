version: 1
mode: lockstep
steps:
  - confirm
  - set-policy: {name: p, pattern: ^q$, definition: {max-length: 1, overflow: reject-publish}}
  - declare-queue: {queue: q, args: {x-queue-type: quorum}}
  - publish: {key: q}
  - publish: {key: q}
  - set-policy: {name: p, pattern: ^q$, definition: {max-length: 1}}
  - publish: {key: q}
