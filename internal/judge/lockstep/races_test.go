package lockstep_test

import (
	"context"
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/lockstep"
	"github.com/conform/conform/internal/scenario/execute"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/testkit"
)

// forkIn gives why a comparison ends before the scenario's last step is over, or "".
func forkIn(steps string) string {
	GinkgoHelper()
	if result := compare(testkit.Reference, testkit.Parse("steps:"+steps), 1); !result.InDrain {
		return result.Fork
	}
	return ""
}

var _ = DescribeTable("a comparison ends", func(setUp, harmless, racing, reason string) {
	Expect(forkIn(setUp + harmless)).To(BeEmpty())
	Expect(forkIn(setUp + racing)).To(ContainSubstring(reason))
},
	Entry("when two queues dead-letter into a third at one instant", `
- declare-queue: {queue: dead}
- declare-queue: {queue: a, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- declare-queue: {queue: b, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- publish: {key: a, expiration: "100"}`, `
- publish: {key: b, expiration: "200"}
- wait: 1s`, `
- publish: {key: b, expiration: "100"}
- wait: 1s`, "two sources"),

	Entry("when a head expires that jumped a priority queue", `
- declare-queue: {queue: q, args: {x-max-priority: 5}}`, `
- publish: {key: q, priority: 4, expiration: "50"}
- publish: {key: q, priority: 3, expiration: "100"}
- wait: 1s`, `
- publish: {key: q}
- publish: {key: q, priority: 3, expiration: "100"}
- wait: 1s`, "expire a message late"),

	Entry("when a message reaches a full queue as its head expires", `
- declare-queue: {queue: full, args: {x-max-length: 1, x-message-ttl: 100}}
- declare-queue: {queue: source, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: full}}
- publish: {key: full}`, `
- publish: {key: source, expiration: "50"}
- wait: 100ms`, `
- publish: {key: source, expiration: "100"}
- wait: 100ms`, "the head expires"),

	Entry("when a message pushes out the head of a full queue as the next one expires", `
- declare-queue: {queue: full, args: {x-max-length: 2}}
- declare-queue: {queue: source, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: full}}
- {publish: {key: source, expiration: "100"}, repeat: 2}
- publish: {key: full}`, `
- publish: {key: full, expiration: "150"}
- wait: 200ms`, `
- publish: {key: full, expiration: "100"}
- wait: 200ms`, "the head expires"),

	Entry("when a policy changes both a queue and the target of the messages that it pushes out", `
- declare-queue: {queue: dead}
- declare-queue: {queue: q, args: {x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- {publish: {key: q}, repeat: 3}`, `
- set-policy: {name: p, pattern: ^q, definition: {max-length: 1}}`, `
- set-policy: {name: p, pattern: ".*", definition: {max-length: 1}}`, "a policy may reach"),

	Entry("when letters leave a full quorum queue and others come back to it", `
- declare-queue: {queue: q, args: {x-queue-type: quorum, x-max-length: 2, x-overflow: reject-publish, x-dead-letter-strategy: at-least-once,
    x-dead-letter-exchange: "", x-dead-letter-routing-key: dead}}
- publish: {key: q}
- publish: {key: q}
- publish: {key: q}
- consume: {queue: q}
- cancel: {consumer: q}`, `
- declare-queue: {queue: dead, args: {x-max-length: 1}}
- nack: {all: true}`, `
- declare-queue: {queue: dead, args: {x-max-length: 1, x-dead-letter-exchange: "", x-dead-letter-routing-key: q}}
- nack: {all: true}`, "fills or eases"),

	Entry("when a message returns behind a burst of redeliveries", `
- declare-queue: {queue: q}
- publish: {key: q}
- consume: {queue: q, consumer: old}
- cancel: {consumer: old}
- consume: {queue: q, consumer: new}`, `
- {publish: {key: q}, repeat: 100}
- nack: {all: true, requeue: true}`, `
- {publish: {key: q}, repeat: 300}
- nack: {all: true, requeue: true}`, "has paused"),

	Entry("when a burst meets the limit of a quorum queue", `
- declare-queue: {queue: q, args: {x-queue-type: quorum, x-max-length: 1, x-overflow: reject-publish}}`, `
- publish: {key: q}
- publish: {key: q}
- publish: {key: q}`, `
- {publish: {key: q}, repeat: 3}`, "overshoot"),

	Entry("when a connection ends whose channels both hold messages of a quorum queue", `
- declare-queue: {queue: q, args: {x-queue-type: quorum}}
- {publish: {key: q}, repeat: 2}
- get: {queue: q}`, `
- get: {queue: q}
- disconnect`, `
- {get: {queue: q}, channel: 2}
- disconnect`, "end in any order"),

	Entry("when two queues compete for a shared prefetch", `
- qos: {prefetch: 1, global: true}
- declare-queue: {queue: a}
- declare-queue: {queue: b}
- consume: {queue: a}
- consume: {queue: b}
- {publish: {key: a}, repeat: 2}`, `
- ack`, `
- publish: {key: b}
- ack`, "compete"),

	Entry("when a requeue races with the room that it makes under a shared prefetch", `
- declare-queue: {queue: q}
- qos: {prefetch: 1, global: true}
- consume: {queue: q}
- publish: {key: q}`, `
- reject: {requeue: true}`, `
- publish: {key: q}
- reject: {requeue: true}`, "in either order"),

	Entry("when a commit acks for one consumer after it rejects for another", `
- declare-queue: {queue: q}
- tx
- qos: {prefetch: 1}
- consume: {queue: q, consumer: a}
- consume: {queue: q, consumer: b}
- {publish: {key: q}, repeat: 4, channel: 2}`, `
- ack: {consumer: a}
- reject: {consumer: b}
- commit`, `
- reject: {consumer: b}
- ack: {consumer: a}
- commit`, "may overtake"),
	Entry("when a dead letter races with the room that its reject makes under a shared prefetch", `
- declare-queue: {queue: q, args: {x-dead-letter-exchange: "", x-max-length: 1}}
- qos: {prefetch: 1, global: true}
- consume: {queue: q}
- publish: {key: q}
- publish: {key: q}`, `
- ack`, `
- reject`, "lets a consumer go on"),
	Entry("when a commit requeues what a shared prefetch has not counted", `
- declare-queue: {queue: q}
- publish: {key: q}
- tx
- consume: {queue: q}
- reject: {requeue: true}`, `
- commit`, `
- qos: {prefetch: 1, global: true}
- commit`, "in either order"),
)

var _ = DescribeTable("counts prove nothing of a queue that may not have heard of its standby's end", func(queueType, ending string, blurred int) {
	result := compare(testkit.SeemsReal(testkit.Reference), testkit.Parse(`steps:
- declare-queue: {queue: q, args: {x-queue-type: `+queueType+`, x-single-active-consumer: true}}
- consume: {queue: q, consumer: active}
- {consume: {queue: q, consumer: standby}, channel: 3}
- publish: {key: q}
- {`+ending+`, channel: 3}`), 1)
	Expect(result.Rests.Before).NotTo(BeEmpty())
	Expect(result.Rests.Except).To(HaveLen(blurred))
},
	Entry("when a quorum queue's standby ends with its channel", "quorum", "close-channel: {}", 1),
	Entry("but not when it is cancelled", "quorum", "cancel: {consumer: standby}", 0),
	Entry("nor on a classic queue, which hears before close-ok", "classic", "close-channel: {}", 0),
)

var _ = DescribeTable("under the newest profile, a comparison ends", func(ctx context.Context, steps, harmless, racing, reason string) {
	newest := simulated.New(simulated.Options{Profile: profile.All()[0]})
	forkWith := func(part string) string {
		s := testkit.Parse("mode: lockstep\nsteps:" + fmt.Sprintf(steps, part))
		return lockstep.Compare(ctx, lockstep.Brokers{Target: newest, Reference: newest}, s, execute.Options{}).Fork
	}
	Expect(forkWith(harmless)).To(BeEmpty())
	Expect(forkWith(racing)).To(ContainSubstring(reason))
},
	Entry("when a purge lets a queue try more letters again than its window holds", `
- declare-queue: {queue: q, args: {x-queue-type: quorum, x-overflow: reject-publish, x-dead-letter-strategy: at-least-once, x-dead-letter-exchange: none}}
- {publish: {key: q, expiration: "0"}, repeat: 32}
- %s: {queue: q}
- publish: {key: q, expiration: "0"}
- set-policy: {name: p, pattern: ^q, definition: {expires: 3600000}}`, "get", "purge", "tried again"),

	Entry("when a message expires together with an older one of lower priority", `
- declare-queue: {queue: q, args: {x-queue-type: quorum, x-message-ttl: 100}}
- publish: {key: q, priority: 2}
- publish: {key: q, priority: %s}
- wait: 200ms`, "2", "3", "several priorities"),
)
