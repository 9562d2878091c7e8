# failed recovery-restores/topology
# want   queue "mine" {durable: false, auto-delete: false, exclusive: true, x-max-length: int32(9), x-queue-type: "classic"}
# got    nothing
# why    the state after the recovery lacks part of the state before
version: 1
about: A queue comes back although the channel that declared it has been closed.
profile: rabbitmq-4.2
gate: {style: default, manual-confirms: true}
steps:
  - call: {name: connection.open, as: conn, args: {recovery: all}}
  - call: {name: channel.open, on: conn, as: a, args: {confirm: true}}
  - call: {name: queue.declare, on: a, args: {queue: q, durable: true}}
  - call: {name: channel.open, on: conn, as: b}
  - call: {name: queue.declare, on: b, args: {queue: mine, exclusive: true, arguments: {x-max-length: !int32 9}}}
  - call: {name: channel.close, on: b}
  - server: {do: cut, on: conn}
  - call: {name: channel.open, on: conn, as: new}
  - call: {name: queue.declare, on: new, args: {queue: probe, durable: true}}
