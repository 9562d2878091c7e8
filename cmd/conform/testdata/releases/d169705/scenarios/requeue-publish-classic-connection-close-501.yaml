# failed publish/classic/connection-close-501
# want   nothing more
# got    ch0 connection.close 501 "FRAME_ERROR - error on parsing content header frame"
# why    the broker differs from the reference at step 2 (publish)
version: 1
profile: rabbitmq-4.2
mode: lockstep
without: [quorum, ttl, queue-expiry, dead-letter, max-length, priority]
seed: 9609899480248199085
steps:
  - declare-queue: {queue: q1}
  - publish: {key: q1, headers: {x-own: [{k: -1}]}}
