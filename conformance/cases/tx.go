package cases

import (
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/wire"
)

// transacted opens a second connection, in transaction mode, beside a plain one with a queue.
func transacted(t *story, labels ...string) (tx, plain *channel, q string) {
	plain, q = queueWith(t, labels...)
	tx = t.Channel()
	tx.Call(&wire.TxSelect{})
	return tx, plain, q
}

func commit(ch *channel)   { ch.Call(&wire.TxCommit{}) }
func rollback(ch *channel) { ch.Call(&wire.TxRollback{}) }

var transactions = group{Path: "tx", Source: spec("class tx"), Needs: feature.Tx, On: both, Cases: []testCase{{
	Name: "commit-publishes", Source: spec("tx.commit"),
	Rule: "Publishes are held back until the commit, and then arrive in order.",
	Run: func(t *story) {
		tx, plain, q := transacted(t)
		tx.Put(q, "m1")
		tx.Put(q, "m2", sized(threeFrames), persistent)
		tx.Put(q, "m3")
		tx.Quiet()
		plain.Holds(q)
		commit(tx)
		plain.Holds(q, "m1", "m2", "m3")
	},
}, {
	Name: "rollback-publishes", Source: spec("tx.rollback"),
	Rule: "A rollback discards the publishes since the last commit, and no others.",
	Run: func(t *story) {
		tx, plain, q := transacted(t)
		tx.Put(q, "m1")
		commit(tx)
		tx.PutAll(q, "m2", "m3")
		rollback(tx)
		tx.Put(q, "m4")
		commit(tx)
		plain.Holds(q, "m1", "m4")
	},
}, {
	Name: "mode-lasts", Source: spec("tx.commit"),
	Rule: "A new transaction starts after each commit and rollback, and a commit repeats nothing.",
	Run: func(t *story) {
		tx, plain, q := transacted(t)
		for _, end := range []func(*channel){commit, rollback, commit} {
			end(tx)
			tx.Put(q, "m1")
			tx.Quiet()
			plain.Holds(q)
			commit(tx)
			plain.Holds(q, "m1")
		}
	},
}, {
	Name: "visible-at-commit-ok", Source: page("semantics#tx"),
	Rule: "At commit-ok, all three hundred messages of a transaction are in their queue.",
	Run: func(t *story) {
		tx, plain, q := transacted(t)
		tx.PutAll(q, series(1, 300)...)
		commit(tx)
		plain.Replies(passiveQueue(q), &wire.QueueDeclareOk{Queue: q, MessageCount: 300})
	},
}, {
	Name: "commit-acks",
	Rule: "An ack takes effect at the commit; one that is not committed does not.",
	Run: func(t *story) {
		tx, _, q := transacted(t, "m1", "m2", "m3")
		held := tx.GetAll(q, "m1", "m2", "m3")
		held[1].AckUpTo()
		commit(tx)
		held[2].Ack()
		leaves(tx, q, "m3*")
	},
}, {
	Name: "rollback-acks", Source: spec("tx.rollback"),
	Rule: "A rollback leaves deliveries unacknowledged, not requeued, and their tags valid.",
	Run: func(t *story) {
		tx, plain, q := transacted(t, "m1", "m2", "m3")
		held := tx.GetAll(q, "m1", "m2", "m3")
		held[1].AckUpTo()
		rollback(tx)
		plain.StaysEmpty(q)
		held[0].Ack()
		commit(tx)
		leaves(tx, q, "m2*", "m3*")
	},
}, {
	Name: "rejects", Source: page("semantics#tx"),
	Rule: "A reject is undone by a rollback, and takes effect at a commit.",
	Run: func(t *story) {
		tx, plain, q := transacted(t, "m1", "m2")
		held := tx.GetAll(q, "m1", "m2")
		held[0].Discard()
		rollback(tx)
		held[0].Requeue()
		held[1].Discard()
		tx.Quiet()
		plain.Empty(q)
		commit(tx)
		plain.Holds(q, "m1*")
		leaves(tx, q)
	},
}, {
	Name: "nack-and-publish", Source: page("semantics#tx"), Needs: feature.Nack,
	Rule: "A nack with multiple and publishes to several queues wait for one commit, and all take effect at it.",
	Run: func(t *story) {
		tx, plain, q := transacted(t, "m1", "m2", "m3")
		x := plain.Exchange("x", "fanout")
		outputs := keys(plain.BoundQueue("out1", x, ""), plain.BoundQueue("out2", x, ""))
		held := tx.GetAll(q, "m1", "m2", "m3")
		tx.Send(&wire.BasicNack{DeliveryTag: held[1].Tag, Multiple: true, Requeue: true})
		tx.Publish(x, "", "m4")
		held[2].Ack()
		tx.Quiet()
		plain.Empty(q)
		commit(tx)
		for _, output := range outputs {
			plain.Holds(output, "m4")
		}
		leaves(tx, q, "m1*", "m2*")
	},
}, {
	Name: "close-discards",
	Rule: "Closing the channel or losing the socket discards the open transaction.",
	Run: func(t *story) {
		tx, plain, q := transacted(t)
		lost := t.Channel()
		lost.Call(&wire.TxSelect{})
		lost.Put(q, "m1")
		lost.Fence()
		lost.Conn().Drop()
		tx.Put(q, "m2")
		tx.Close()
		plain.StaysEmpty(q)
	},
}, {
	Name: "per-channel", On: classic,
	Rule: "Each channel has its own mode and its own transaction.",
	Run: func(t *story) {
		first, _, q := transacted(t)
		second, plain := first.Sibling(), first.Sibling()
		second.Call(&wire.TxSelect{})
		first.Put(q, "m1")
		second.Put(q, "m2")
		plain.Put(q, "m3")
		plain.Holds(q, "m3")
		commit(second)
		rollback(first)
		plain.Holds(q, "m2")
	},
}, {
	Name: "select-twice", On: classic, Source: observed,
	Rule: "A second tx.select is answered, and keeps the open transaction.",
	Run: func(t *story) {
		tx, plain, q := transacted(t)
		tx.Put(q, "m1")
		tx.Call(&wire.TxSelect{})
		plain.Holds(q)
		commit(tx)
		plain.Holds(q, "m1")
	},
}, {
	Name: "commit-needs-select", On: classic, Source: spec("tx.commit, rule transacted"),
	Rule: "A commit outside transaction mode is a channel error 406, also on a number that was in it before.",
	Run: func(t *story) {
		tx, plain, _ := transacted(t)
		plain.Answers(&wire.TxCommit{}, wire.PreconditionFailed)
		tx.Close()
		tx.Conn().Open(tx.Number).Answers(&wire.TxCommit{}, wire.PreconditionFailed)
	},
}, {
	Name: "rollback-needs-select", On: classic, Source: spec("tx.rollback, rule transacted"),
	Rule: "A rollback outside transaction mode is a channel error 406.",
	Run:  func(t *story) { t.Channel().Answers(&wire.TxRollback{}, wire.PreconditionFailed) },
}, {
	Name: "no-confirm-after", On: classic, Source: page("confirms#publisher-confirms"), Needs: feature.Confirms,
	Rule: "confirm.select on a transactional channel is a channel error 406.",
	Run: func(t *story) {
		tx, _, _ := transacted(t)
		tx.Answers(&wire.ConfirmSelect{}, wire.PreconditionFailed, anyChannelError)
	},
}, {
	Name: "not-after-confirm", On: classic, Source: page("confirms#publisher-confirms"), Needs: feature.Confirms,
	Rule: "tx.select on a channel in confirm mode is a channel error 406.",
	Run: func(t *story) {
		t.Channel().Confirm().Answers(&wire.TxSelect{}, wire.PreconditionFailed, anyChannelError)
	},
}, {
	Name: "unknown-tag-at-once", On: classic, Source: spec("basic.ack, rule exists"),
	Rule: "A second ack of one tag is refused with 406 at once, without a commit.",
	Run: func(t *story) {
		tx, _, q := transacted(t, "m1")
		held := tx.Get(q, "m1")
		held.Ack()
		refusesTag(tx, &wire.BasicAck{DeliveryTag: held.Tag})
		tx.Holds(q, "m1*")
	},
}, {
	Name: "missing-exchange-at-once", On: classic, Source: page("semantics#tx"),
	Rule: "A publish to a missing exchange is refused with 404 at once, and the transaction is lost.",
	Run: func(t *story) {
		tx, plain, q := transacted(t)
		tx.Put(q, "m1")
		tx.Publish(t.Name("missing"), "k", "m2")
		tx.Fails(wire.NotFound)
		plain.Holds(q)
	},
}, {
	Name: "return-at-commit", On: classic, Source: page("semantics#tx"), Needs: feature.Mandatory,
	Rule: "A mandatory message is returned at the commit, before commit-ok, and not after a rollback.",
	Run: func(t *story) {
		tx, _, _ := transacted(t)
		tx.Put(t.Name("nowhere"), "m1", mandatory)
		rollback(tx)
		tx.Put(t.Name("nowhere"), "m2", mandatory)
		tx.Quiet()
		tx.Send(&wire.TxCommit{})
		tx.Expect(wire.IDBasicReturn)
		tx.Expect(wire.IDTxCommitOk)
	},
}, {
	Name: "only-publishes-and-acks", On: classic, Source: page("semantics#tx"),
	Rule: "A rollback undoes neither declarations nor no-ack gets.",
	Run: func(t *story) {
		tx, plain, q := transacted(t, "m1")
		declared := tx.Queue("declared")
		tx.Take(q, "m1")
		rollback(tx)
		plain.Holds(declared)
		plain.Holds(q)
	},
}, {
	Name: "prefetch-frees-at-commit", Source: page("semantics#tx"), Needs: feature.Prefetch,
	Rule: "An ack frees its place in the prefetch window only at the commit.",
	Run: func(t *story) {
		tx, _, q := transacted(t, "m1", "m2")
		consumer := tx.Prefetch(1).Consume(q, "c1")
		consumer.Next("m1").Ack()
		tx.Quiet()
		commit(tx)
		consumer.Next("m2")
	},
}, {
	Name: "dead-letter-at-commit", Source: page("semantics#tx"), Needs: feature.DeadLetter,
	Rule: "A rejected message is dead-lettered at the commit, once, and not by a reject that was rolled back.",
	Run: func(t *story) {
		plain, tx := t.Channel(), t.Channel()
		q, dead := deadLettering(plain)
		plain.Put(q, "m1")
		tx.Call(&wire.TxSelect{})
		held := tx.Get(q, "m1")
		held.Discard()
		rollback(tx)
		plain.StaysEmpty(dead)
		held.Discard()
		commit(tx)
		plain.Holds(dead, "m1")[0].DiedOnce(q, "rejected")
	},
}, {
	Name: "refused-publish-fails-commit", Source: page("semantics#tx"), Needs: feature.MaxLength,
	Rule: "A commit whose message a full queue refuses is a channel error 406: every commit-ok stands for a stored message.",
	Run: func(t *story) {
		plain, tx := t.Channel(), t.Channel()
		q := plain.Queue("q", "x-max-length", 1, "x-overflow", "reject-publish")
		tx.Call(&wire.TxSelect{})
		committed := 0
		for _, label := range series(1, 6) {
			tx.Put(q, label)
			if tx.AnswersEither(&wire.TxCommit{}, accepted, wire.PreconditionFailed) != accepted {
				break
			}
			committed++
		}
		plain.Replies(passiveQueue(q), &wire.QueueDeclareOk{Queue: q, MessageCount: uint32(committed)})
		t.Between("commits", committed, 1, 5)
	},
}}}
