package wirecheck

import (
	"fmt"

	"github.com/conform/conform/internal/amqp/wire"
)

// deliveries follows one channel's consumers and delivery tags.
type deliveries struct {
	// consumers gives each tag's no-ack flag. unnamed holds the flags of consumes that left the tag to the server,
	// and gets those of the gets in flight.
	consumers     map[string]bool
	unnamed, gets []bool
	// inUse holds the tags that the client has not cancelled.
	inUse map[string]bool

	unsettled map[uint64]bool
	// No tag up to floor is unsettled, and last is the highest one delivered.
	floor, last uint64
	// noAck is set once a delivery needed no ack, after which a settled tag cannot be told from one of those.
	noAck bool
	// staged holds what a rollback would make unsettled again.
	transactional bool
	staged        []uint64
}

// clientSent returns the check that the method breaks and why, or nothing.
func (d *deliveries) clientSent(method wire.Method) (check, problem string) {
	switch m := method.(type) {
	case *wire.BasicAck:
		return d.settle(m.DeliveryTag, m.Multiple)
	case *wire.BasicNack:
		return d.settle(m.DeliveryTag, m.Multiple)
	case *wire.BasicReject:
		return d.settle(m.DeliveryTag, false)
	case *wire.BasicGet:
		d.gets = append(d.gets, m.NoAck)
	case *wire.BasicConsume:
		if d.inUse[m.ConsumerTag] {
			return ConsumerTagOnce, "a consumer on that channel has this tag"
		} else if m.ConsumerTag != "" {
			d.addConsumer(m.ConsumerTag, m.NoAck)
		} else if !m.NoWait {
			d.unnamed = append(d.unnamed, m.NoAck)
		}
	case *wire.BasicCancel:
		if delete(d.inUse, m.ConsumerTag); m.NoWait {
			delete(d.consumers, m.ConsumerTag)
		}
	case *wire.TxSelect:
		d.transactional = true
	case *wire.TxCommit:
		d.staged = nil
	case *wire.TxRollback:
		for _, tag := range d.staged {
			d.unsettled[tag], d.floor = true, min(d.floor, tag-1)
		}
		d.staged = nil
	}
	return "", ""
}

func (d *deliveries) addConsumer(tag string, noAck bool) {
	if d.consumers == nil {
		d.consumers, d.inUse = map[string]bool{}, map[string]bool{}
	}
	d.consumers[tag], d.inUse[tag] = noAck, true
}

func (d *deliveries) serverSent(method wire.Method) {
	switch m := method.(type) {
	case *wire.BasicConsumeOk:
		if _, named := d.consumers[m.ConsumerTag]; !named && len(d.unnamed) > 0 {
			d.addConsumer(m.ConsumerTag, shift(&d.unnamed))
		}
	case *wire.BasicCancel:
		delete(d.inUse, m.ConsumerTag)
		delete(d.consumers, m.ConsumerTag)
	case *wire.BasicCancelOk:
		if !d.inUse[m.ConsumerTag] {
			delete(d.consumers, m.ConsumerTag)
		}
	case *wire.BasicDeliver:
		d.deliver(m.DeliveryTag, d.consumers[m.ConsumerTag])
	case *wire.BasicGetOk:
		d.deliver(m.DeliveryTag, shift(&d.gets))
	case *wire.BasicGetEmpty:
		shift(&d.gets)
	}
}

func shift(flags *[]bool) (first bool) {
	if len(*flags) > 0 {
		first, *flags = (*flags)[0], (*flags)[1:]
	}
	return first
}

func (d *deliveries) deliver(tag uint64, noAck bool) {
	d.last, d.noAck = tag, d.noAck || noAck
	if d.unsettled == nil {
		d.unsettled, d.floor = map[uint64]bool{}, tag-1
	}
	if !noAck {
		d.unsettled[tag] = true
	}
}

func (d *deliveries) settle(tag uint64, multiple bool) (check, problem string) {
	switch {
	case tag == 0 && multiple:
		d.settleUpTo(d.last)
	case tag == 0 || tag > d.last:
		return AckKnownTag, fmt.Sprintf("the last delivery tag on that channel was %d", d.last)
	case !d.unsettled[tag] && d.noAck:
		return AckKnownTag, "that delivery needed no ack or was already settled"
	case !d.unsettled[tag]:
		return AckOnce, "that delivery was already settled"
	case multiple:
		d.settleUpTo(tag)
	default:
		d.remove(tag)
	}
	return "", ""
}

func (d *deliveries) settleUpTo(tag uint64) {
	for ; d.floor < tag; d.floor++ {
		if d.unsettled[d.floor+1] {
			d.remove(d.floor + 1)
		}
	}
}

func (d *deliveries) remove(tag uint64) {
	delete(d.unsettled, tag)
	if d.transactional {
		d.staged = append(d.staged, tag)
	}
}
