// Package cases is the catalogue of fixed cases, for conform's own use: users run them through the command or
// through package conformance.
//
// Each file holds the groups of one subject. A case states one rule and where it comes from, and is written in
// the language of the internal package script. Ids are promises: add cases, and never rename one.
package cases

import "github.com/conform/conform/internal/run/check"

// All returns the fixed cases, in the order of the protocol's classes.
func All() []check.Check {
	var checks []check.Check
	for _, g := range []group{
		basicProbes, prerequisiteProbes, specificationProbes, extensionProbes,
		connectionHeader, connectionStart, connectionCapabilities, connectionLogin, connectionTune, connectionOpen, connectionClose,
		heartbeats, frameFormat, frameContent,
		channelOpen, channelClose, channelError, channelOther,
		exchangePredeclared, exchangeDefault, exchangeDeclare, exchangeDelete, exchangeAutoDelete, exchangeBind,
		queueDeclare, queueArguments, queueCurrent, queueBind, queueUnbind, queuePurge, queueDelete, queueLeftovers, queueExclusive, queueAutoDelete, queueExpiry,
		routingDirect, routingFanout, routingTopic, routingHeaders, routingAlternate, routingSender, modulusHash,
		contentProperties, contentFields,
		basicPublish, basicReturn, basicConsume, basicCancel, cancelNotify, basicGet, deliveryTags,
		basicAck, basicReject, basicNack, basicRecover, basicQos, basicQosGlobal,
		requeue, consumerPriority, singleActive, consumerTimeout,
		confirms, transactions,
		timeToLive, lengthLimit, deadLetters, deathRecord, deadLetterCycles, deadLetterFailures, priorities,
		quorumQueues, quorumDeliveryLimit, quorumOverflow, quorumDeadLetters, quorumPriority, quorumRetry,
		directReply, combinations, flagCombinations, durability, alarms,
	} {
		checks = append(checks, g.Checks()...)
	}
	return checks
}
