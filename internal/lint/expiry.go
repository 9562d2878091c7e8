package lint

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/argument"
	"github.com/conform/conform/internal/scenario"
)

// timeToExpire is how long a script waits for an unused queue to go.
func timeToExpire(kind *topology.QueueType, expires time.Duration) time.Duration {
	if kind.ExpiresOnTick {
		return expires + quorumTick
	}
	return expires + settling
}

// findEarlyExpiry fails only a queue that dead-letters. Without that, its messages are meant to go in the end anyway.
func findEarlyExpiry(v *vhost) {
	for _, q := range v.queues {
		ttl, own := q.MessageTTL, q.MessageTTL == argument.Never
		if own {
			ttl = q.longestTTL
		}
		if ttl < q.Expires || q.prefetch > 0 || ttl == q.Expires && !q.DeadLetters.HasExchange {
			continue
		}
		s := suspect{
			rule: queueExpiresFirst, name: q.Name, warning: !q.DeadLetters.HasExchange, places: []place{q.place()},
			headline: fmt.Sprintf("%v expires after %s, and takes along messages whose TTL is %s", q.place(), duration(q.Expires), duration(ttl)),
			detail: "A queue without consumers is deleted once it has gone unused that long, and a publish is no use of it.\n" +
				"Its messages are not dead-lettered then. Remove x-expires, or make it far longer than the TTL.",
			shows: func(n history.Note) bool { return n.Kind == history.Dropped && n.Reason == history.ReasonQueueDeleted },
			script: func(s *script) {
				const expires = 2 * time.Second
				wait := timeToExpire(q.kind, expires)
				limits := wire.NewTable(expiresArgument, expires.Milliseconds())
				if own {
					s.entry.Properties.Expiration = fmt.Sprint((2 * wait).Milliseconds())
				} else {
					limits = limits.With(ttlArgument, (2 * wait).Milliseconds())
				}
				s.remark("Both times are made short.")
				s.addDeadLettering(q, limits)
				s.entry.Key = q.Name
				s.send()
				s.wait(wait)
				s.demand(scenario.Step{DeclareQueue: &scenario.DeclareQueue{Queue: q.Name, Passive: true}})
			},
		}
		v.suspect(s)
	}
}
