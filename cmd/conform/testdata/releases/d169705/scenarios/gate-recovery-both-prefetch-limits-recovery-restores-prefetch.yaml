# failed recovery-restores/prefetch
# want   channel a with prefetch 5 for each consumer and 9 in all
# got    channel a with prefetch 0 for each consumer and 9 in all
# why    the state after the recovery lacks part of the state before
version: 1
about: A channel that had a limit for each consumer and one for all has both again.
profile: rabbitmq-4.2
gate: {style: default, manual-confirms: true}
steps:
  - call: {name: connection.open, as: conn, args: {recovery: all}}
  - call: {name: channel.open, on: conn, as: a, args: {confirm: true}}
  - call: {name: queue.declare, on: a, args: {queue: q, durable: true}}
  - call: {name: basic.qos, on: a, args: {prefetch-count: 5}}
  - call: {name: basic.qos, on: a, args: {prefetch-count: 9, global: true}}
  - server: {do: cut, on: conn}
  - call: {name: channel.open, on: conn, as: new}
  - call: {name: queue.declare, on: new, args: {queue: probe, durable: true}}
