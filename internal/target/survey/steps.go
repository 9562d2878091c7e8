package survey

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/amqp/wire"
)

// The steps of experiments do nothing once p.err is set, and set it if they fail.

func (p *probe) must(request wire.Method) {
	if p.err == nil {
		_, p.err = p.call(request)
	}
}

// queue declares one of a type and returns its name. Arguments alternate keys and values.
func (p *probe) queue(t *topology.QueueType, short string, arguments ...any) string {
	p.must(&wire.QueueDeclare{Queue: p.name(short), Durable: true, Arguments: typed(t, arguments...)})
	return p.name(short)
}

// confirmed publishes messages with consecutive ids, and returns those that the broker accepted.
func (p *probe) confirmed(queue string, firstID, count, size int) (acked []int) {
	if p.published == 0 {
		p.must(&wire.ConfirmSelect{})
	}
	firstTag, open := p.published+1, map[uint64]bool{}
	for id := firstID; id < firstID+count && p.err == nil; id++ {
		p.published++
		p.err, open[p.published] = p.put(queue, id, size), true
	}
	settle := func(last uint64, multiple, accepted bool) {
		first := last
		if multiple {
			first = firstTag
		}
		for tag := first; tag <= min(last, p.published); tag++ {
			if open[tag] && accepted {
				acked = append(acked, firstID+int(tag-firstTag))
			}
			delete(open, tag)
		}
	}
	for len(open) > 0 && p.err == nil {
		event, err := p.await(answerPatience, wire.IDBasicAck, wire.IDBasicNack)
		switch m := event.Method.(type) {
		case *wire.BasicAck:
			settle(m.DeliveryTag, m.Multiple, true)
		case *wire.BasicNack:
			settle(m.DeliveryTag, m.Multiple, false)
		}
		if p.err = err; errors.Is(err, client.ErrTimeout) {
			p.err = fmt.Errorf("%w: %w", errUnconfirmed, err)
		}
	}
	slices.Sort(acked)
	return acked
}

var errUnconfirmed = errors.New("a message that the survey published was not confirmed")

// drain takes all of a queue's messages and returns their ids.
func (p *probe) drain(queue string) (ids []int) {
	for batch, empty := 1, false; !empty && len(ids) <= mostMessages && p.err == nil; {
		for i := 0; i < batch && p.err == nil; i++ {
			p.err = p.send(&wire.BasicGet{Queue: queue, NoAck: true}, nil)
		}
		for asked := batch; asked > 0 && p.err == nil; asked-- {
			event, err := p.await(answerPatience, wire.IDBasicGetOk, wire.IDBasicGetEmpty)
			got, ok := event.Method.(*wire.BasicGetOk)
			if p.err, empty = err, !ok; ok {
				id, _ := strconv.Atoi(event.Content.MessageID)
				ids, batch = append(ids, id), int(min(got.MessageCount, mostMessages))+1
			}
		}
	}
	return ids
}

// reject publishes a message, takes it and rejects it for good.
func (p *probe) reject(queue string) {
	p.confirmed(queue, 0, 1, 1)
	if p.err != nil {
		return
	}
	event, err := p.get(queue, false, 0)
	if got, ok := event.Method.(*wire.BasicGetOk); ok {
		err = p.send(&wire.BasicReject{DeliveryTag: got.DeliveryTag}, nil)
	} else if err == nil {
		err = errors.New("the queue kept no message")
	}
	p.err = err
}
