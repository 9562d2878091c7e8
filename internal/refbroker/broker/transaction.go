package broker

import (
	"slices"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/states"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/refbroker/broker/message"
)

// transaction is what a channel has done since its last commit or rollback.
type transaction struct {
	publishes   []pendingPublish
	settlements []settlement
	// committing waits for the disk, and refuses further commands.
	committing bool
}

// pendingPublish was routed when it was published, so later changes to bindings do not affect it.
type pendingPublish struct {
	message   *message.Message
	to        targets
	mandatory bool
}

type settlement struct {
	deliveries []delivery
	outcome    outcome
}

func (tx *transaction) add(b *Broker, m *message.Message, to *targets, mandatory bool) {
	b.hold(m)
	tx.publishes = append(tx.publishes, pendingPublish{m, targets{slices.Clone(to.queues), slices.Clone(to.replies)}, mandatory})
}

func (tx *transaction) settle(deliveries []delivery, o outcome) {
	if len(tx.settlements) == 0 || tx.settlements[len(tx.settlements)-1].outcome != o {
		tx.settlements = append(tx.settlements, settlement{outcome: o})
	}
	last := &tx.settlements[len(tx.settlements)-1]
	last.deliveries = append(last.deliveries, deliveries...)
}

func (ch *channel) selectTransactions() *refusal {
	if ch.confirms.enabled {
		return refuse(wire.PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	ch.noteRule(states.ModeSelected, -1)
	if ch.tx == nil {
		ch.tx = new(transaction)
	}
	ch.send(&wire.TxSelectOk{})
	return nil
}

func notTransactional() *refusal {
	return refuse(wire.PreconditionFailed, "channel is not transactional")
}

func (ch *channel) commit() *refusal {
	if ch.tx == nil {
		return notTransactional()
	}
	ch.noteTransaction(states.Committed)
	done := *ch.tx
	*ch.tx = transaction{}
	ch.broker.noteCommit(&done)
	var refused, unsynced bool
	for i := range done.publishes {
		p := &done.publishes[i]
		ch.followRedeclared(p.to.queues)
		result := ch.distribute(p.message, &p.to, p.mandatory)
		refused, unsynced = refused || result.refused, unsynced || result.unsynced
		ch.broker.letGo(p.message)
	}
	switch {
	case refused:
	case unsynced:
		ch.tx.committing = true
		ch.broker.disk.waiting.Add(ch)
	default:
		ch.send(&wire.TxCommitOk{})
	}
	for _, s := range done.settlements {
		slices.SortFunc(s.deliveries, byTag)
		ch.apply(s.deliveries, s.outcome)
	}
	if refused {
		ch.broker.forwardLetters()
		ch.broker.noteFact(history.CommitFailed, nil, about{channel: ch})
		return refuse(wire.PreconditionFailed, "partial tx completion")
	}
	return nil
}

// followRedeclared replaces each deleted quorum queue by a new one of its name, as RabbitMQ finds those by name.
func (ch *channel) followRedeclared(queues []*queue) {
	for i, q := range queues {
		if !q.deleted {
			continue
		}
		q.noteFact(history.CommittedToDeleted, about{})
		if !q.isQuorum() || q.vhost.queues[q.name] == nil {
			q.noteTrigger(history.CommitIntoDeleted, nil, "")
		}
		if successor := q.vhost.queues[q.name]; successor != nil && successor.isQuorum() && q.isQuorum() {
			queues[i] = successor
		}
	}
}

func (ch *channel) commitSynced() {
	ch.tx.committing = false
	ch.send(&wire.TxCommitOk{})
}

func (ch *channel) rollBack() *refusal {
	if ch.tx == nil {
		return notTransactional()
	}
	ch.noteTransaction(states.RolledBack)
	ch.undoTransaction()
	ch.send(&wire.TxRollbackOk{})
	return nil
}

func (ch *channel) undoTransaction() {
	for _, p := range ch.tx.publishes {
		ch.broker.noteWithEnding(p.message, history.Note{Kind: history.Dropped, Reason: history.ReasonUncommitted})
		ch.broker.letGo(p.message)
	}
	var unsettled []delivery
	for _, s := range ch.tx.settlements {
		unsettled = append(unsettled, s.deliveries...)
	}
	ch.unacked.restore(unsettled)
	*ch.tx = transaction{}
}
