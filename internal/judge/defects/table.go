package defects

import "github.com/conform/conform/internal/amqp/profile"

// All is the table. The reference broker has none of these defects: it does what Right says.
var All = []*Defect{
	RefusedCommit, StaleAck, AcksBeforeClose, RememberedQuorumQueue, OutrankedConsumer, OutrankedHolder, DelayedOverflow,
	BindMeetsDeletion, PublishMeetsDeletion, StrandedBacklog, ReversedDeadLetters, ReversedExpiry, LongErrorText, WideErrorText,
	LimitBeforeOverflow, RefusalOutlivesOverflow, RefusalOutlivesLimit,
	commitIntoDeleted, notANumber, namelessOfUnknownType, strangeReplyAddress, lateExpiry, lostDeadLetterWorkers,
}

const errorsAreForChannels = "names may be up to 255 bytes of UTF-8, and a missing queue is a channel error"

var connectionDies = []string{"*/connection-close-541", "valid-requests-succeed*", "refusals-have-the-right-code/*"}

var refusedForGood = []string{"publish/quorum/nack-for-ack"}

// The defects that a judge looks for, or that a generator avoids.
var (
	RefusedCommit = &Defect{
		ID: "refused-commit", Summary: "A commit succeeds for a message that a quorum queue refused.",
		Trigger: "A quorum queue has x-max-length 1 and x-overflow reject-publish. Publish and commit six times.",
		Right:   "A commit fails with 406, as on a classic queue.", Seen: "Six commits succeed, and the queue has two messages.",
		Why:         "commit-ok means that the broker has taken responsibility for the messages",
		Loses:       true,
		Reproducers: []string{"tx/refused-publish-fails-commit/quorum:queue.declare-ok"},
		// Every rule that counts on the message being in the queue.
		Symptoms: []string{
			"commit/quorum/commit-ok-for-channel-close-406", "committed-is-kept/*", "full-queue-refuses/*",
			"count-matches-contents/*", "no-message-waits-beside-room/*", "first-in-first-out/*", "higher-priority-first/*",
			"two-high-for-each-normal/*", "requeue-keeps-its-place/*",
		},
	}
	// StaleAck is left to its fixed case: in a scenario it would fail whichever step came next.
	StaleAck = &Defect{
		ID: "stale-ack", Summary: "An ack of a deleted classic queue's delivery settles a message of the new queue of that name.",
		Trigger: "Declare q, publish and get. Delete q. Declare q, publish and get again. Ack the first tag, and close the channel.",
		Right:   "The queue holds the second message, as a quorum queue does.", Seen: "The queue is empty.",
		Why:         "a message that nobody acknowledged is lost",
		Loses:       true,
		Reproducers: []string{"queue/delete/old-ack-spares-successor:message"},
	}
	AcksBeforeClose = &Defect{
		ID: "acks-before-close", Summary: "A channel that closes right after many acks on a quorum queue loses those past about the 33rd.",
		Trigger: "Consume 100 messages from a quorum queue. Send 100 acks and channel.close in one write.",
		Right:   "The queue is empty, as a classic one is.", Seen: "66 or 67 messages are delivered again.",
		Why:         "the close followed the acks, and only unacknowledged messages may be requeued",
		Reproducers: []string{"basic/ack/burst-before-close/quorum:nothing-more"},
		// What comes back takes up a place in the queue, and may die there.
		Symptoms: []string{
			"nothing-is-doubled/*", "count-matches-contents*", "dead-letters-only-for-cause*", "dead-letters-arrive*",
			"delivery-count-is-right/*", "delivery-limit-is-not-early/*", "requeue-keeps-its-place/*", "drops-only-the-head-when-full*",
		},
	}
	// RememberedQuorumQueue is left to its fixed cases.
	RememberedQuorumQueue = &Defect{
		ID: "remembered-quorum-queue", Summary: "A channel that has used a quorum queue is not told of its deletion, and fails on the next queue of that name.",
		Trigger: "Declare q as quorum. Send a get, or consume and cancel. Delete q. Declare q as classic, or as quorum if its name has 255 bytes. Publish to it.",
		Right:   "The queue holds the message.", Seen: "The connection closes with 541. With the long name, the message is lost.",
		Why: "each request is valid, and the same steps work without the get",
		Reproducers: []string{
			"quorum/name-reused-after-get:message", "quorum/name-reused-after-cancel:message", "quorum/long-name-reused-after-get:message-count",
		},
		Symptoms: []string{"*/connection-close-541"},
	}
	// OutrankedConsumer is left to its fixed case.
	OutrankedConsumer = &Defect{
		ID: "outranked-consumer", Summary: "A quorum queue keeps, and delivers to, a single active consumer whose channel has closed.",
		Since:   profile.V(4, 0, 0),
		Trigger: "The queue has x-single-active-consumer and x-delivery-limit 0. Consume and publish. On the same channel, consume with x-priority 5. Close the channel, and publish.",
		Right:   "The queue has no consumer, and one ready message.", Seen: "It has one consumer, and the message is stuck with it.",
		Why:         "consumers end with their channel",
		Reproducers: []string{"consumer/single-active/closed-consumers-get-nothing:consumer-count"},
	}
	// OutrankedHolder is the same with no delivery limit. It too is left to its fixed case.
	OutrankedHolder = &Defect{
		ID: "outranked-holder", Summary: "A quorum queue keeps a single active consumer whose channel closed while one of higher priority waited for it.",
		Since:   profile.V(4, 3, 0),
		Trigger: "The queue has x-single-active-consumer. Consume and publish. On a second channel, consume with x-priority 5. Close the first channel, and then the second.",
		Right:   "The queue has no consumer, and one ready message.", Seen: "It has one consumer, and the message is stuck with it.",
		Why:         "consumers end with their channel",
		Reproducers: []string{"consumer/single-active/outranked-ends-with-channel:consumer-count"},
	}
	// DelayedOverflow harms the broker for good, so nothing that conform ships may meet it.
	DelayedOverflow = &Defect{
		ID: "delayed-overflow", Summary: "A quorum queue hangs for good when its delayed messages alone are over its length limit.",
		Since:   profile.V(4, 3, 0),
		Trigger: "The queue has x-max-length 1 and x-delayed-retry-type all. Publish and get twice, and nack both with requeue.",
		Right:   "The queue goes on working.", Seen: "It stops answering, and keeps a core busy.",
		Why: "each request is valid",
	}
	// BindMeetsDeletion has no fixed case, since it is a race. Those that wait for a queue to expire keep clear of it.
	BindMeetsDeletion = &Defect{
		ID: "bind-meets-deletion", Summary: "A bind that is under way when its queue is deleted crashes the connection.",
		Since:   profile.V(4, 3, 0),
		Trigger: "Bind a queue with x-expires again and again until it expires.",
		Right:   "The last bind closes the channel with 404.", Seen: "Now and then the connection closes with 541.",
		Why:      "a missing queue is a channel error",
		Symptoms: []string{"valid-requests-succeed/queue.bind*", "refusals-have-the-right-code/queue.bind*"},
	}
	// PublishMeetsDeletion has no fixed case, since the queue has to go between two look-ups of one publish.
	PublishMeetsDeletion = &Defect{
		ID: "publish-meets-deletion", Summary: "A channel's first publish to a queue that is just being deleted ends the whole connection.",
		Since:   profile.V(4, 2, 0),
		Trigger: "Publish to a queue at the moment at which it expires or is deleted, on a channel that has not used it yet.",
		Right:   "The message is dropped or returned, like any that has no queue.", Seen: "Now and then the connection closes with 506.",
		Why:      "a publish needs no queue, and no resource has run out",
		Symptoms: []string{"valid-requests-succeed/basic.publish*", "refusals-have-the-right-code/basic.publish*"},
	}
	// Only the management API can bring about these three, so their reproducers are the scenario files in testdata.
	LimitBeforeOverflow = &Defect{
		ID: "limit-before-overflow", Summary: "A policy that gives a classic queue both a limit and reject-publish drops its oldest messages.",
		Trigger: "A classic queue holds three messages. Set a policy with max-length 1 and overflow reject-publish.",
		Right:   "The queue keeps all three, as a quorum queue does.", Seen: "It keeps the newest.",
		Why:      "a queue that rejects publishes drops nothing that it has confirmed",
		Loses:    true,
		Symptoms: []string{"set-policy/*", "clear-policy/*"},
	}
	RefusalOutlivesOverflow = &Defect{
		ID: "refusal-outlives-overflow", Summary: "A channel that a full quorum queue refused is still refused after a policy has changed the overflow to drop-head.",
		Trigger: "A quorum queue has max-length 1 and overflow reject-publish by policy. Publish twice. Take the overflow out of the policy, and publish.",
		Right:   "The message is confirmed, as it is on a new channel.", Seen: "It is nacked, and so is every later one on that channel.",
		Why:      "a queue that drops its head refuses nothing",
		Symptoms: refusedForGood,
	}
	RefusalOutlivesLimit = &Defect{
		ID: "refusal-outlives-limit", Summary: "A channel that a full quorum queue refused is still refused after the queue's limit is gone.",
		FixedIn: profile.V(4, 0, 0),
		Trigger: "A quorum queue has max-length 1 and overflow reject-publish by policy. Publish twice. Clear the policy, and publish.",
		Right:   "The message is confirmed, as it is on a new channel.", Seen: "It is nacked, and so is every later one on that channel.",
		Why:      "a queue without a limit is never full",
		Symptoms: refusedForGood,
	}
	StrandedBacklog = &Defect{
		ID: "stranded-backlog", Summary: "A standby that becomes the single active consumer of a classic queue is not given the backlog.",
		FixedIn: profile.V(4, 0, 0),
		Trigger: "The active consumer holds 1 of 1, 2 and 3 at prefetch 1, and is cancelled while a standby waits. Publish 4.",
		Right:   "The standby gets 2, 3 and 4.", Seen: "It gets nothing, and then 4 alone. A get may then crash the queue, which delivers again what was settled.",
		Why: "ready messages wait beside a consumer with room, and are overtaken",
		Reproducers: []string{
			"consumer/single-active/handover-while-holding:message", "consumer/single-active/handover-with-backlog:message",
		},
		Symptoms: []string{
			"cancel/*/missing-deliver", "no-message-waits-beside-room", "first-in-first-out", "higher-priority-first",
			"requeue-keeps-its-place", "dead-letters-keep-their-order", "valid-requests-succeed/basic.get", "nothing-is-doubled",
		},
	}
	ReversedDeadLetters = &Defect{
		ID: "reversed-dead-letters", Summary: "Messages that a quorum queue drops together are dead-lettered in reverse.",
		FixedIn: profile.V(4, 2, 1),
		Trigger: "The queue has x-max-length-bytes 1000 and a dead-letter target. Publish three messages of 200 bytes, and one of 990.",
		Right:   "The dead letters are 1, 2 and 3, as from a classic queue.", Seen: "They are 3, 2 and 1.",
		Why:         "the queue drops from its head, and messages on one path keep their order",
		Reproducers: []string{"dead-letter/maxlen-several-at-once/quorum:message"},
		// Two copies of one message differ only in the way that they came.
		Symptoms: []string{
			"*/wrong-message", "*/exchange", "*/routing-key", "content/*/x-*", "*/too-many-ready", "*/too-few-ready",
			"dead-letters-keep-their-order*", "length-limit-holds*", "drops-only-the-head-when-full*",
		},
	}
	// ReversedExpiry has no fixed case, since the get has to win a race with the queue's timer.
	ReversedExpiry = &Defect{
		ID: "reversed-expiry", Summary: "Messages that a get finds expired in a quorum queue are dead-lettered in reverse.",
		FixedIn: profile.V(4, 3, 0),
		Trigger: "The queue has a dead-letter target, and holds a live message ahead of three expired ones. Send gets on two channels at once.",
		Right:   "The dead letters are 2, 3 and 4, as they are when the queue's timer finds them.", Seen: "They are 4, 3 and 2.",
		Why:      "messages expire from the head, and messages on one path keep their order",
		Symptoms: []string{"dead-letters-keep-their-order*"},
	}
	LongErrorText = &Defect{
		ID: "long-error-text", Summary: "An error whose text must be cut to 255 bytes crashes the connection if it has multi-byte characters.",
		Since:   profile.V(4, 0, 5),
		Trigger: "Passively declare a missing queue whose name is 80 times €, or a missing exchange whose name is 120 times é.",
		Right:   "The channel closes with 404.", Seen: "The connection closes with 541.", Why: errorsAreForChannels,
		Reproducers: []string{"channel/error/long-multibyte-queue-name:refusal", "channel/error/long-multibyte-exchange-name:refusal"},
		Symptoms:    connectionDies,
	}
	WideErrorText = &Defect{
		ID: "wide-error-text", Summary: "An error about a name with a character beyond Latin-1 crashes the connection.",
		FixedIn: profile.V(4, 0, 5),
		Trigger: "Passively declare a missing queue named 队列.",
		Right:   "The channel closes with 404.", Seen: "The connection closes with 541.", Why: errorsAreForChannels,
		Reproducers: []string{"channel/error/unicode-name:refusal", "channel/error/long-multibyte-queue-name:refusal"},
		Symptoms:    connectionDies,
	}
)

// No check fails on these, since none demands one answer there or dares to try. They are where the reference broker differs on purpose.
var (
	commitIntoDeleted = &Defect{
		ID: "commit-into-deleted-queue", Summary: "A commit into a queue that was deleted ends the whole connection.",
		Since: profile.V(4, 2, 0), Trigger: "Publish in a transaction, delete the queue, and commit.",
		Right: "The channel closes with 406, as in earlier releases.", Seen: "The connection closes with 506.",
		Why: "no resource has run out",
	}
	notANumber = &Defect{
		ID: "not-a-number", Summary: "A header that holds NaN or infinity crashes the connection.",
		Trigger: "Publish a message with NaN as the value of a header.", Right: "The message is taken.", Seen: "The connection closes with 541.",
		Why: "these are values of the field's type",
	}
	namelessOfUnknownType = &Defect{
		ID: "nameless-of-unknown-type", Summary: "A server-named queue of an unknown type crashes the connection.",
		Trigger: "Declare a queue with no name and an unknown x-queue-type.", Right: "The channel closes with 406, as for a named queue.",
		Seen: "The connection closes with 541.", Why: "a wrong argument is a channel error",
	}
	strangeReplyAddress = &Defect{
		ID: "strange-reply-address", Summary: "A declare of a direct reply address that was never given out crashes the connection.",
		Since: profile.V(4, 2, 0), Trigger: "Passively declare the queue amq.rabbitmq.reply-to.x.y.",
		Right: "The channel closes with 404.", Seen: "The connection closes with 541.", Why: "a missing queue is a channel error",
	}
	// A generated scenario only meets this one on a broker so overloaded that a declare times out.
	lostDeadLetterWorkers = &Defect{
		ID: "lost-dead-letter-workers", Summary: "One at-least-once queue that goes away while it starts breaks at-least-once dead-lettering on the whole node.",
		Trigger: "On one connection, declare a quorum queue with at-least-once dead-lettering again and again. On another, delete it again and again, " +
			"for some seconds. Then declare another such queue. A declare that times out on a busy node can do the same.",
		Right: "The queue is declared.", Seen: "The connection closes with 541, cluster_not_formed, for every such queue until the node restarts.",
		Why: "each request is valid, and the other queue has nothing to do with them",
		Where: "`rabbit_fifo_dlx_worker:handle_continue/2` crashes if its queue is gone, and is restarted at once. That exceeds the restart intensity of " +
			"`rabbit_fifo_dlx_sup`, which ends with all its workers and is not started again.",
	}
	lateExpiry = &Defect{
		ID: "late-expiry", Summary: "A message that jumps to the head of a classic priority queue may expire late.",
		Trigger: "The queue has x-max-priority and a message. Publish one of higher priority with an expiration.",
		Right:   "It expires on time.", Seen: "It stays until something else makes the queue look at its head.",
		Why: "a message at the head expires when its time is up",
	}
)
