# Two consumers each take five messages, and then their hosts lose power: no FIN, no reset, only silence.
#
# The broker gives up on the one with heartbeats after two to three intervals, and requeues its messages. With
# heartbeats off it has no way to tell, and those messages stay unacked until the consumer timeout (30 minutes
# by default) or TCP keepalive ends the wait.
version: 1
about: A client that vanishes with heartbeats off keeps its messages.
faults:
  # A stall with no end lets nothing through in either direction.
  - {do: stall, connection: beating, after: basic.deliver, nth: 5}
  - {do: stall, connection: silent, after: basic.deliver, nth: 5}
steps:
  - declare-queue: {queue: with-heartbeats}
  - declare-queue: {queue: without-heartbeats}
  - confirm
  - publish: {key: with-heartbeats}
    repeat: 5
  - publish: {key: without-heartbeats}
    repeat: 5
  - await-confirms

  - connect: {heartbeat: 1s}
    by: beating
  - consume: {queue: with-heartbeats}
    by: beating
  - consume: {queue: without-heartbeats} # heartbeats are off unless `connect` asks for them
    by: silent
  - await: {count: 10}

  - mark
  - consume: {queue: with-heartbeats, answers: [ack]}
  - consume: {queue: without-heartbeats, answers: [ack]}
  - await: {count: 5, consumer: with-heartbeats, within: 10s}
  - measure: {name: heartbeat 1 s - messages back after, what: elapsed, consumer: with-heartbeats}
  - wait: 3s
  - measure: {name: heartbeats off - messages back, consumer: without-heartbeats, at-most: 0}
