package main

import (
	"context"

	amqp "github.com/rabbitmq/amqp091-go"
)

func openChannel(conn *amqp.Connection, c call) error {
	ch, err := conn.Channel()
	if err == nil && c.Args.Confirm {
		err = ch.Confirm(false)
	}
	if err != nil {
		return err
	}
	handles.Store(c.As, ch)
	confirm := func(via string, tag uint64, acked bool) {
		emit("confirm", c.As, via, object{"delivery-tag": tag, "acked": acked})
	}
	acks, nacks := ch.NotifyConfirm(make(chan uint64, backlog), make(chan uint64, backlog))
	go each(acks, func(tag uint64) { confirm("NotifyConfirm", tag, true) })
	go each(nacks, func(tag uint64) { confirm("NotifyConfirm", tag, false) })
	go each(ch.NotifyPublish(make(chan amqp.Confirmation, backlog)), func(v amqp.Confirmation) { confirm("NotifyPublish", v.DeliveryTag, v.Ack) })
	go each(ch.NotifyReturn(make(chan amqp.Return, backlog)), func(r amqp.Return) {
		emit("basic.return", c.As, "NotifyReturn", content(r, object{"reply-code": r.ReplyCode, "reply-text": r.ReplyText}))
	})
	go each(ch.NotifyCancel(make(chan string, backlog)), func(tag string) {
		emit("basic.cancel", c.As, "NotifyCancel", object{"consumer-tag": tag})
	})
	go watchClose("channel.closed", c.As, ch.NotifyClose(make(chan *amqp.Error, 1)))
	return nil
}

func performOnChannel(ch *amqp.Channel, c call) (object, error) {
	a, table := c.Args, toTable(c.Args.Arguments)
	switch c.Call {
	case "queue.declare":
		declare := ch.QueueDeclare
		if a.Passive {
			declare = ch.QueueDeclarePassive
		}
		q, err := declare(a.Queue, a.Durable, a.AutoDelete, a.Exclusive, false, table)
		return object{"queue": q.Name, "message-count": q.Messages, "consumer-count": q.Consumers}, err
	case "queue.purge":
		count, err := ch.QueuePurge(a.Queue, false)
		return object{"message-count": count}, err
	case "queue.delete":
		count, err := ch.QueueDelete(a.Queue, a.IfUnused, a.IfEmpty, false)
		return object{"message-count": count}, err
	case "basic.get":
		d, ok, err := ch.Get(a.Queue, a.NoAck)
		if !ok {
			return object{"empty": true}, err
		}
		return delivery(d), err
	}
	declareExchange := ch.ExchangeDeclare
	if a.Passive {
		declareExchange = ch.ExchangeDeclarePassive
	}
	held, _ := messages.Load(a.Message)
	d, _ := held.(amqp.Delivery)
	return object{}, map[string]func() error{
		"channel.close": ch.Close,
		"exchange.declare": func() error {
			return declareExchange(a.Exchange, a.Type, a.Durable, a.AutoDelete, a.Internal, false, table)
		},
		"exchange.delete": func() error { return ch.ExchangeDelete(a.Exchange, a.IfUnused, false) },
		"exchange.bind":   func() error { return ch.ExchangeBind(a.Destination, a.RoutingKey, a.Source, false, table) },
		"exchange.unbind": func() error { return ch.ExchangeUnbind(a.Destination, a.RoutingKey, a.Source, false, table) },
		"queue.bind":      func() error { return ch.QueueBind(a.Queue, a.RoutingKey, a.Exchange, false, table) },
		"queue.unbind":    func() error { return ch.QueueUnbind(a.Queue, a.RoutingKey, a.Exchange, table) },
		"basic.qos":       func() error { return ch.Qos(a.PrefetchCount, 0, a.Global) },
		"basic.consume":   func() error { return consume(ch, c, table) },
		"basic.cancel":    func() error { return ch.Cancel(a.ConsumerTag, false) },
		"basic.publish":   func() error { return publish(ch, c) },
		"basic.ack":       func() error { return d.Ack(a.Multiple) },
		"basic.nack":      func() error { return d.Nack(a.Multiple, a.Requeue) },
		"basic.reject":    func() error { return d.Reject(a.Requeue) },
		"tx.select":       ch.Tx, "tx.commit": ch.TxCommit, "tx.rollback": ch.TxRollback,
	}[c.Call]()
}

func consume(ch *amqp.Channel, c call, table amqp.Table) error {
	deliveries, err := ch.Consume(c.Args.Queue, c.Args.ConsumerTag, c.Args.NoAck, c.Args.Exclusive, false, false, table)
	if err != nil {
		return err
	}
	go func() {
		for d := range deliveries {
			data := delivery(d)
			data["call"] = c.ID
			emit("basic.deliver", c.On, "Consume", data)
		}
		emit("consumer.ended", c.On, "Consume", object{"call": c.ID})
	}()
	return nil
}

func publish(ch *amqp.Channel, c call) error {
	a := c.Args
	deferred, err := ch.PublishWithDeferredConfirmWithContext(context.Background(), a.Exchange, a.RoutingKey, a.Mandatory, false, publishing(a))
	if err == nil && a.Outcome && deferred != nil {
		go func() {
			emit("outcome", c.On, "DeferredConfirmation", object{"call": c.ID, "acked": deferred.Wait()})
		}()
	}
	return err
}

func delivery(d amqp.Delivery) object {
	numbering.Lock()
	defer numbering.Unlock()
	lastMessage++
	messages.Store(lastMessage, d)
	return content(d, object{"message": lastMessage, "consumer-tag": d.ConsumerTag, "delivery-tag": d.DeliveryTag,
		"redelivered": d.Redelivered, "message-count": d.MessageCount})
}
