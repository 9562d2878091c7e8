# failed dead-handle-silent/basic.ack
# want   nothing on the wire
# got    ch1 basic.ack delivery-tag=1
# why    a delivery was settled on a later channel than the one that it came on, where its tag means another message or none
version: 1
about: A delivery from before the outage is not settled on the new channel, where its tag means another.
profile: rabbitmq-4.2
gate: {style: default}
steps:
  - call: {name: connection.open, as: conn, args: {recovery: all}}
  - call: {name: channel.open, on: conn, as: a}
  - call: {name: queue.declare, on: a, args: {queue: q}}
  - server: {do: publish, queue: q}
  - call: {name: basic.get, on: a}
  - server: {do: cut, on: conn}
  - call: {name: basic.ack, on: a}
