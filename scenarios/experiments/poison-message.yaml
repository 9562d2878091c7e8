# A classic queue puts a requeued message back where it was, at once and without limit. A consumer that
# requeues what it cannot handle spins on that message, once per round trip.
#
# Try: `args: {x-queue-type: quorum, x-delivery-limit: 5}` on the queue, which ends the loop.
version: 1
about: A requeued poison message comes back once per round trip, for ever.
network: {latency: 1ms} # one way
steps:
  - declare-queue: {queue: work}
  - confirm
  - publish: {key: work, body: poison}
  - await-confirms
  - qos: {prefetch: 1}

  - mark
  - consume: {queue: work, answers: [nack-requeue]}
  - wait: 999ms
  - measure: {name: deliveries in a second, body: poison, at-least: 10}
  - measure: {name: rate, what: rate, at-most: 505}
