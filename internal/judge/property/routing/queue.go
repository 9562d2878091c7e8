package routing

import (
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/judge/property/bound"
	"github.com/conform/conform/internal/judge/property/requests"
)

// Queue is one life of a queue.
type Queue struct {
	Life
	Settings
	Name string
	// Index is its place in [Layout.Queues].
	Index int
	// Declared is the request that created it, and Owner the connection of an exclusive queue.
	Declared *wire.QueueDeclare
	Owner    *requests.Conn
	// Foreign means that it may get messages that the history does not show.
	Foreign bool
	// Uses are the declares, consumes, gets, purges and the delete that may have reached it.
	Uses      []*requests.Request
	Consumers []*requests.Consumer
	// HasExclusiveConsumer means that one of them asked to be the only one.
	HasExclusiveConsumer bool

	// consumed spans the end of the last of its consumers so far.
	consumed bound.Span
	// leased is its latest renewal, and seen the latest moment at which it was surely there.
	leased bound.Span
	seen   bound.Moment
	// held is set once a client took from it, after which the end of a channel may renew it.
	held  bool
	reach reach
}

// Queue returns the queue of the name that the action may have met, and whether it did.
func (l *Layout) Queue(name string, action *requests.Action) (*Queue, bound.Truth) {
	return l.queues[name].at(action)
}

// Lives returns the queues of the name that the action may have met.
func (l *Layout) Lives(name string, action *requests.Action) []*Queue {
	return l.queues[name].during(action)
}

// Source returns the queue that a delivery came from, or nil if that is not known.
func (l *Layout) Source(delivery *requests.Delivery) *Queue { return l.sources[delivery.Source] }

func (l *Layout) declareQueue(request *requests.Request, declare *wire.QueueDeclare) {
	if declare.Passive {
		l.useQueue(request)
		return
	}
	action := &request.Action
	name := l.reapName(request.Queue, action, false)
	queue, there := name.at(action)
	switch {
	case there == bound.No && request.Done == bound.Yes && name.used.Before(action):
		queue = l.createQueue(action, request.Queue, declare)
	case queue == nil || !action.Before(&queue.Deleted):
		l.giveUp(action)
		return
	case request.Done == bound.Yes:
		queue.Created.By = bound.Min(queue.Created.By, request.By)
	}
	keepLatest(&name.declared, action)
	queue.Uses = append(queue.Uses, request)
	queue.renew(request)
}

func (l *Layout) createQueue(action *requests.Action, name string, declare *wire.QueueDeclare) *Queue {
	queue := &Queue{Life: newLife(*action), Name: name, Index: len(l.Queues), Declared: declare}
	queue.consumed, queue.leased, queue.seen = bound.Always, action.Span, action.From
	if action.Channel == nil {
		queue.leased = bound.Span{By: bound.Never}
	}
	var understood bool
	if queue.Settings, understood = l.settingsOf(name, declare.Arguments); !understood || renamed(name) {
		l.giveUp(action)
	}
	if declare.Exclusive && action.Channel != nil {
		queue.Owner = action.Channel.Conn
		queue.endWithin(bound.Span{From: bound.Max(action.From, queue.Owner.End.From), By: queue.Owner.End.By})
	}
	if !declare.Durable || declare.Exclusive {
		queue.endWithin(l.firstOutage(action.From))
	}
	all := livesOf(l.queues, name)
	all.all, l.Queues = append(all.all, queue), append(l.Queues, queue)
	return queue
}

func (l *Layout) deleteQueue(request *requests.Request) {
	action := &request.Action
	name := l.reapName(request.Queue, action, false)
	queue, there := name.at(action)
	switch {
	case there == bound.No:
		keepLatest(&name.used, action)
	case queue == nil || request.Done != bound.Yes || !name.declared.Before(action):
		l.giveUp(action)
	case there == bound.Yes:
		queue.Deleted, queue.Uses = *action, append(queue.Uses, request)
	default:
		queue.endWithin(action.Span)
	}
}

// useQueue follows a request that succeeds only if its queue is there.
func (l *Layout) useQueue(request *requests.Request) {
	queue := l.needQueue(request.Queue, &request.Action)
	if queue == nil {
		return
	}
	queue.Uses = append(queue.Uses, request)
	switch request.Method.(type) {
	case *wire.QueueDeclare:
		queue.renew(request)
	case *wire.BasicGet:
		l.sources[request], queue.held = queue, true
		queue.renew(request)
	case *wire.BasicConsume:
		l.sources[request], queue.held = queue, true
		l.addConsumer(queue, request.Consumer)
	}
}

func (l *Layout) needQueue(name string, action *requests.Action) *Queue {
	all := l.reapName(name, action, action.Done == bound.Yes)
	keepLatest(&all.used, action)
	queue, there := all.at(action)
	if queue == nil && there == bound.Maybe {
		l.giveUp(action)
	}
	if queue != nil && action.Done == bound.Yes {
		queue.seen = bound.Max(queue.seen, action.From)
	}
	return queue
}

func (l *Layout) addConsumer(queue *Queue, consumer *requests.Consumer) {
	// Whether the queue was ever without consumers decides whether it deleted itself.
	unsure := consumer.Done != bound.Yes || len(queue.Consumers) > 0 && queue.consumed.From.Before(consumer.By)
	if queue.Declared.AutoDelete && unsure {
		l.giveUp(&consumer.Action)
	}
	queue.Consumers = append(queue.Consumers, consumer)
	queue.HasExclusiveConsumer = queue.HasExclusiveConsumer || consumer.Exclusive
	queue.consumed.By = bound.Max(queue.consumed.By, consumer.End.By)
	if consumer.Done == bound.Yes {
		queue.consumed.From = bound.Max(queue.consumed.From, consumer.End.From)
	}
}

func (q *Queue) renew(request *requests.Request) {
	// What renews a quorum queue's lease varies, so nothing is taken to. Nor is a declare with no reply.
	if request.Reply != nil && !q.Type.ExpiresOnTick {
		q.leased.From = bound.Max(q.leased.From, request.From)
	}
	q.leased.By = bound.Max(q.leased.By, request.By)
}

// reapName ends the name's latest life if it may have ended by itself before the action.
func (l *Layout) reapName(name string, action *requests.Action, succeeded bool) *lives[*Queue] {
	all := livesOf(l.queues, name)
	if len(all.all) == 0 {
		return all
	}
	queue := all.all[len(all.all)-1]
	if succeeded && !l.lapse(queue).Precedes(action.Span) {
		l.autoDelete(queue, action)
	} else {
		l.reapQueue(queue, action)
	}
	return all
}

func (l *Layout) reapQueue(queue *Queue, action *requests.Action) {
	l.autoDelete(queue, action)
	if lapse := l.lapse(queue); lapse.From.Before(action.By) {
		if !lapse.Precedes(action.Span) {
			// If it is still there, it may yet be renewed.
			lapse.By = bound.Never
		}
		queue.endWithin(lapse)
	}
}

func (l *Layout) autoDelete(queue *Queue, action *requests.Action) {
	if !queue.Declared.AutoDelete || len(queue.Consumers) == 0 || action.From.Before(queue.consumed.From) {
		return
	}
	end := queue.consumed
	if l.firstOutage(queue.Created.From).From.Before(end.By) {
		// A broker that goes down may not get to see its consumers leave.
		end.By = bound.Never
	}
	queue.endWithin(end)
}

// lapse bounds the end of a queue with x-expires, if nothing more renews it.
func (l *Layout) lapse(queue *Queue) bound.Span {
	if queue.Expires == None {
		return bound.NotYet
	}
	due := l.Due(bound.Span{From: bound.Max(queue.leased.From, queue.consumed.From), By: queue.leased.By}, queue.Expires)
	due.From = bound.Max(due.From, queue.seen)
	if queue.Type.ExpiresOnTick || queue.held || len(l.talk.Outages) > 0 {
		due.By = bound.Never
	}
	return due
}
