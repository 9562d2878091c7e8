package states

// Rule is one thing that the reference broker does.
type Rule uint8

// The rules. A letter is a dead-lettered message, and a lease is the time of x-expires. An orphan is a delivery from a
// queue that is gone. A consumer is forsaken when its channel ends, and evicted when its queue does. A publish that
// is nacked is disowned.
const (
	// Of a queue.
	Declared Rule = iota
	Counted
	Redeclared
	Reconfigured
	Purged
	Deleted
	AutoDeleted
	LeaseEnded
	EndedWithOwner

	// Of a message in a queue.
	Offered
	LetterOffered
	Refused
	Overtook
	FellBehind
	SharedLevel
	Delivered
	Got
	GotNothing
	HeldBack
	Expired
	ExpiredLate
	PushedOut
	UsedUpDeliveries
	Delayed
	SurvivedRestart
	LostInRestart

	// Of a delivery.
	Acked
	NackedForGood
	RejectedForGood
	NackedBack
	RejectedBack
	Recovered
	TimedOut
	Abandoned
	SettledOrphan

	// Of a dead letter, in the queue where it died.
	DeadLettered
	LetterUnroutable
	LetterLooped
	LetterKept
	KeptLetterRetried

	// Of a consumer.
	Subscribed
	Cancelled
	Forsaken
	Evicted
	TookOver

	// Of an exchange.
	Bound
	BoundAgain
	Unbound
	ExchangeDeleted
	Matched
	Missed
	MatchedTwice
	SentToAlternate
	RoutedAfterLoss

	// Of a channel.
	Published
	Returned
	DroppedUnroutable
	Confirmed
	Disowned
	Committed
	RolledBack
	PrefetchSet
	ModeSelected
	ChannelError
	ConnectionError

	// Of an error's text that is too long for a reply. It is cut short, and shorter still to keep a character whole.
	TextCut
	TextCutEarly

	// Rules counts them.
	Rules
)

var ruleNames = [Rules]string{
	Declared: "declared", Counted: "counted", Redeclared: "redeclared", Reconfigured: "reconfigured", Purged: "purged",
	Deleted: "deleted", AutoDeleted: "auto-deleted", LeaseEnded: "lease-ended", EndedWithOwner: "ended-with-owner", Offered: "offered",
	LetterOffered: "letter-offered", Refused: "refused", Overtook: "overtook", FellBehind: "fell-behind", SharedLevel: "shared-level",
	Delivered: "delivered", Got: "got", GotNothing: "got-nothing", HeldBack: "held-back", Expired: "expired",
	ExpiredLate: "expired-late", PushedOut: "pushed-out", UsedUpDeliveries: "used-up-deliveries", Delayed: "delayed", SurvivedRestart: "survived-restart",
	LostInRestart: "lost-in-restart", Acked: "acked", NackedForGood: "nacked-for-good", RejectedForGood: "rejected-for-good",
	NackedBack: "nacked-back", RejectedBack: "rejected-back", Recovered: "recovered", TimedOut: "timed-out", Abandoned: "abandoned",
	SettledOrphan: "settled-orphan", DeadLettered: "dead-lettered", LetterUnroutable: "letter-unroutable", LetterLooped: "letter-looped",
	LetterKept: "letter-kept", KeptLetterRetried: "kept-letter-retried", Subscribed: "subscribed", Cancelled: "cancelled",
	Forsaken: "forsaken", Evicted: "evicted", TookOver: "took-over", Bound: "bound", BoundAgain: "bound-again", Unbound: "unbound",
	ExchangeDeleted: "exchange-deleted", Matched: "matched", Missed: "missed", MatchedTwice: "matched-twice",
	SentToAlternate: "sent-to-alternate", RoutedAfterLoss: "routed-after-loss", Published: "published", Returned: "returned",
	DroppedUnroutable: "dropped-unroutable", Confirmed: "confirmed", Disowned: "disowned", Committed: "committed",
	RolledBack: "rolled-back", PrefetchSet: "prefetch-set", ModeSelected: "mode-selected", ChannelError: "channel-error",
	ConnectionError: "connection-error", TextCut: "text-cut", TextCutEarly: "text-cut-early",
}

func (r Rule) String() string { return ruleNames[r] }
