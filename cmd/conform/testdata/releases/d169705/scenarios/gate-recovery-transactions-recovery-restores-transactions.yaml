# failed recovery-restores/transactions
# want   channel b with transactions true
# got    channel b with transactions false
# why    the state after the recovery lacks part of the state before
version: 1
about: A channel that used transactions still does.
profile: rabbitmq-4.2
gate: {style: default, manual-confirms: true}
steps:
  - call: {name: connection.open, as: conn, args: {recovery: all}}
  - call: {name: channel.open, on: conn, as: a, args: {confirm: true}}
  - call: {name: queue.declare, on: a, args: {queue: q, durable: true}}
  - call: {name: channel.open, on: conn, as: b}
  - call: {name: tx.select, on: b}
  - server: {do: cut, on: conn}
  - call: {name: channel.open, on: conn, as: new}
  - call: {name: queue.declare, on: new, args: {queue: probe, durable: true}}
