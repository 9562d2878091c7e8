# Channels share their connection's socket. Frames of different channels may interleave, but nothing
# overtakes the bytes that are in the socket already. On a link of 1 MB/s, a 1 MB message delays the next
# one by a second, whatever its channel.
#
# The cure is a connection of its own for what is urgent.
version: 1
about: A large message delays another channel on a slow link.
network: {latency: 1ms, bandwidth: 1000000} # bytes a second, each way, for each connection
steps:
  - declare-queue: {queue: bulk}
  - declare-queue: {queue: urgent}
  - declare-queue: {queue: urgent-apart}
  - consume: {queue: urgent, no-ack: true}
    by: worker
    channel: 2
  - consume: {queue: urgent-apart, no-ack: true}
    by: apart
  - confirm
  - publish: {key: bulk, body: big, size: 1000000}
  - await-confirms

  - consume: {queue: bulk, no-ack: true}
    by: worker
    channel: 1
  - wait: 20ms
  - publish: {key: urgent, body: ping}
  - publish: {key: urgent-apart, body: ping-apart}
  - await: {count: 3}

  - measure: {name: on another channel, what: delay, body: ping, at-least: 500}
  - measure: {name: on another connection, what: delay, body: ping-apart, at-most: 500}
