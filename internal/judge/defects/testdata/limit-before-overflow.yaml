version: 1
mode: lockstep
steps:
  - confirm
  - declare-queue: {queue: q}
  - {publish: {key: q}, repeat: 3}
  - set-policy: {name: p, pattern: ^q$, definition: {max-length: 1, overflow: reject-publish}}
