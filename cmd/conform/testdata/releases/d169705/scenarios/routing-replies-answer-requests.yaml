# failed replies-answer-requests
# want   nothing
# got    ch1 queue.declare-ok queue="q4/語"
# why    the broker sent a method that answers no request
version: 1
profile: rabbitmq-4.2
mode: lockstep
without: [quorum, ttl, queue-expiry, dead-letter, max-length, priority]
seed: 14329444552056579258
steps:
  - declare-queue: {queue: q4/語, no-wait: true}
