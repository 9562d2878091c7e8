package topology

import "github.com/conform/conform/internal/amqp/wire"

// QueueType holds the traits in which the types of queue differ on every release. Code asks for the trait that it
// depends on, so that a further type is an entry here, and its workings in the broker.
type QueueType struct {
	// Name is the value of x-queue-type, and PolicySubject the apply-to of a policy for this type alone.
	Name, PolicySubject string
	// AlwaysDurable means that the queue must be durable, shared and named, and keeps transient messages on disk too.
	AlwaysDurable bool
	// Logged means that the queue acts on a request once that is in its log. So a reply is no proof that earlier
	// publishes and settlements have taken effect, counts lag, and a length limit can be overshot.
	Logged bool
	// CountsDeliveries means that the queue counts each message's returns, shows the count, and can limit it.
	CountsDeliveries bool
	// RequeuesInPlace puts a returned message back in its old place. Otherwise returns form a line of their own.
	RequeuesInPlace bool
	// DeclaresPriorities means that x-max-priority sets the levels. Otherwise the release does.
	DeclaresPriorities bool
	// KeepsConsumers means that the queue ranks its consumers itself and remembers one until it holds nothing, a get
	// too. Such a queue has no exclusive consumer, no global prefetch, and no get beside a single active consumer.
	KeepsConsumers bool
	// DeletesOnCondition honours if-empty and if-unused.
	DeletesOnCondition bool
	// ExpiresOnTick means that x-expires is checked only now and then.
	ExpiresOnTick bool
	// DeadLettersRefused honours the overflow reject-publish-dlx.
	DeadLettersRefused bool
}

// The types of queue. Of a stream, only what a declare needs is known.
var (
	Classic = &QueueType{
		Name: "classic", PolicySubject: "classic_queues",
		RequeuesInPlace: true, DeclaresPriorities: true, DeletesOnCondition: true, DeadLettersRefused: true,
	}
	Quorum = &QueueType{
		Name: "quorum", PolicySubject: "quorum_queues",
		AlwaysDurable: true, Logged: true, CountsDeliveries: true, KeepsConsumers: true, ExpiresOnTick: true,
	}
	Stream = &QueueType{Name: "stream", PolicySubject: "streams", AlwaysDurable: true}
)

// QueueTypes lists the types that conform models.
var QueueTypes = []*QueueType{Classic, Quorum}

// QueueTypeNamed returns nil unless the name is that of one of [QueueTypes].
func QueueTypeNamed(name string) *QueueType {
	for _, t := range QueueTypes {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// QueueTypeOf returns the type that a declare's arguments ask for, or [Classic] if they ask for none of [QueueTypes].
func QueueTypeOf(arguments wire.Table) *QueueType {
	name, _ := wire.Lookup[string](arguments, "x-queue-type")
	if t := QueueTypeNamed(name); t != nil {
		return t
	}
	return Classic
}

// PolicySubjects lists the values of a policy's apply-to.
var PolicySubjects = []string{"all", "exchanges", "queues", Classic.PolicySubject, Quorum.PolicySubject, Stream.PolicySubject}
