version: 1
about: A publish whose confirm is lost has arrived all the same, so sending it again makes a duplicate.
network: {latency: 5ms}
faults:
  - {do: reset, after: basic.publish, nth: 3}
steps:
  - declare-queue: {queue: orders}
  - confirm
  - publish: {key: orders, body: "order-{n}", window: 1}
    repeat: 3
  - expect: {closed: true}
  - publish: {key: orders, body: order-3} # the actor reconnects by itself
  - await-confirms
  - expect: {queue: {name: orders, ready: 4}}
