# failed recovery-restores/consumer-prefetch
# want   channel a with prefetch 0 for consumer "c"
# got    channel a with prefetch 1 for consumer "c"
# why    the state after the recovery lacks part of the state before
version: 1
about: Each consumer has the prefetch limit that it began with.
profile: rabbitmq-4.2
gate: {style: default}
steps:
  - call: {name: connection.open, as: conn, args: {recovery: all}}
  - call: {name: channel.open, on: conn, as: a}
  - call: {name: queue.declare, on: a}
  - call: {name: basic.consume, on: a, args: {consumer-tag: c}}
  - call: {name: basic.qos, on: a, args: {prefetch-count: 1}}
  - server: {do: cut, on: conn}
