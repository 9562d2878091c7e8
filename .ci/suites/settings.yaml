version: 1
about: What a client sees of the rabbitmq.conf in step 31. It holds on that node, and on the reference broker with that file.
steps:
  - declare-queue: {queue: sized}
  - publish: {key: sized, size: 1048576}
  - expect: {queue: {name: sized, ready: 1}}
  - publish: {key: sized, size: 1048577}
  - expect: {method: {channel.close: {reply-code: 406}}}
  - declare-queue: {queue: shared}
  - qos: {prefetch: 1, global: true}
  - consume: {queue: shared, consumer: one}
  - consume: {queue: shared, consumer: two}
  - {publish: {key: shared}, repeat: 3}
  - expect: {queue: {name: shared, ready: 1}}
  - {declare-queue: {queue: passing, transient: true}, by: other}
  - {expect: {method: {connection.close: {reply-code: 541}}}, by: other}
