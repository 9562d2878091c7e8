package cases_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"

	"github.com/conform/conform/conformance/cases"
	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/check"
)

// survey is what one case was seen to put on the wire, or draw from the reference broker.
type survey struct {
	check.Check
	features feature.Set
	// touched holds methods, reply codes, properties and field types, by the names that the coverage page uses.
	touched map[string]bool
}

var surveys = sync.OnceValue(func() []survey {
	var all []survey
	for _, c := range cases.All() {
		env := referenceEnv(profile.Default(), feature.LevelRabbitMQ)
		env.Features, env.KeepHistory = c.Needs|feature.Prerequisites, true
		s := survey{Check: c, touched: map[string]bool{}}
		for _, event := range c.Run(context.Background(), env).History.Events {
			if event.Kind == history.Sent || event.Kind == history.Received {
				s.note(event)
			}
		}
		all = append(all, s)
	}
	return all
})

func (s *survey) note(event history.Event) {
	s.touched[event.Method.ID().String()] = true
	if event.Kind == history.Sent {
		s.features |= featuresOf(event.Command)
		return
	}
	switch m := event.Method.(type) {
	case *wire.ChannelClose:
		s.touched[strconv.Itoa(int(m.ReplyCode))] = true
	case *wire.ConnectionClose:
		s.touched[strconv.Itoa(int(m.ReplyCode))] = true
	case *wire.BasicReturn:
		s.touched[strconv.Itoa(int(m.ReplyCode))] = true
	}
	if event.Content == nil {
		return
	}
	for i, property := range event.Content.Arguments() {
		s.touched[property.Name] = s.touched[property.Name] || event.Content.Has(wire.FlagContentType>>i)
	}
	for _, header := range event.Content.Headers {
		s.touched[fieldTag(header.Value)] = true
	}
}

func fieldTag(value any) string {
	const lengthAndEmptyName = 5
	encoded, _ := wire.AppendTable(nil, wire.Table{{Value: value}})
	return fmt.Sprintf("%c", encoded[lengthAndEmptyName])
}

var methodFeatures = map[wire.MethodID]feature.Set{
	wire.IDTxSelect: feature.Tx, wire.IDConfirmSelect: feature.Confirms, wire.IDBasicNack: feature.Nack,
	wire.IDBasicRecover: feature.Recover, wire.IDBasicRecoverAsync: feature.Recover, wire.IDBasicQos: feature.Prefetch,
	wire.IDExchangeBind: feature.ExchangeBindings, wire.IDExchangeUnbind: feature.ExchangeBindings,
}

var argumentFeatures = map[string]feature.Set{
	"x-message-ttl": feature.TTL, "x-expires": feature.QueueExpiry, "x-queue-type": feature.Quorum,
	"x-dead-letter-exchange": feature.DeadLetter, "x-max-length": feature.MaxLength, "x-max-length-bytes": feature.MaxLength,
	"x-overflow": feature.MaxLength, "x-max-priority": feature.Priority, "x-priority": feature.ConsumerPriority,
	"x-single-active-consumer": feature.SingleActiveConsumer, "x-consumer-timeout": feature.ConsumerTimeout,
	"alternate-exchange": feature.AlternateExchange, "CC": feature.SenderRouting, "BCC": feature.SenderRouting,
}

func featuresOf(command wire.Command) feature.Set {
	used := methodFeatures[command.Method.ID()]
	when := func(condition bool, f feature.Set) {
		if condition {
			used |= f
		}
	}
	var arguments wire.Table
	switch m := command.Method.(type) {
	case *wire.ConnectionTuneOk:
		when(m.Heartbeat != 0, feature.Heartbeat)
	case *wire.ExchangeDeclare:
		arguments = m.Arguments
		when(m.Type == "topic", feature.TopicExchange)
		when(m.Type == "headers", feature.HeadersExchange)
		when(m.AutoDelete, feature.AutoDelete)
	case *wire.QueueDeclare:
		if !m.Passive {
			arguments = m.Arguments
			when(m.Exclusive, feature.ExclusiveQueue)
			when(m.AutoDelete, feature.AutoDelete)
		}
	case *wire.BasicConsume:
		arguments = m.Arguments
		when(m.Queue == "amq.rabbitmq.reply-to", feature.DirectReplyTo)
	case *wire.BasicPublish:
		arguments = command.Content.Headers
		when(m.Mandatory, feature.Mandatory)
		// An expiration of an hour is only there to be passed on.
		when(command.Content.Expiration != "" && command.Content.Expiration != "3600000", feature.TTL)
	}
	for _, argument := range arguments {
		used |= argumentFeatures[argument.Key]
	}
	return used
}
