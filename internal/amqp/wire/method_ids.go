package wire

// The ids of all methods.
const (
	IDHeartbeat MethodID = 0

	IDConnectionStart          MethodID = 10<<16 | 10
	IDConnectionStartOk        MethodID = 10<<16 | 11
	IDConnectionSecure         MethodID = 10<<16 | 20
	IDConnectionSecureOk       MethodID = 10<<16 | 21
	IDConnectionTune           MethodID = 10<<16 | 30
	IDConnectionTuneOk         MethodID = 10<<16 | 31
	IDConnectionOpen           MethodID = 10<<16 | 40
	IDConnectionOpenOk         MethodID = 10<<16 | 41
	IDConnectionClose          MethodID = 10<<16 | 50
	IDConnectionCloseOk        MethodID = 10<<16 | 51
	IDConnectionBlocked        MethodID = 10<<16 | 60
	IDConnectionUnblocked      MethodID = 10<<16 | 61
	IDConnectionUpdateSecret   MethodID = 10<<16 | 70
	IDConnectionUpdateSecretOk MethodID = 10<<16 | 71

	IDChannelOpen    MethodID = 20<<16 | 10
	IDChannelOpenOk  MethodID = 20<<16 | 11
	IDChannelFlow    MethodID = 20<<16 | 20
	IDChannelFlowOk  MethodID = 20<<16 | 21
	IDChannelClose   MethodID = 20<<16 | 40
	IDChannelCloseOk MethodID = 20<<16 | 41

	IDAccessRequest   MethodID = 30<<16 | 10
	IDAccessRequestOk MethodID = 30<<16 | 11

	IDExchangeDeclare   MethodID = 40<<16 | 10
	IDExchangeDeclareOk MethodID = 40<<16 | 11
	IDExchangeDelete    MethodID = 40<<16 | 20
	IDExchangeDeleteOk  MethodID = 40<<16 | 21
	IDExchangeBind      MethodID = 40<<16 | 30
	IDExchangeBindOk    MethodID = 40<<16 | 31
	IDExchangeUnbind    MethodID = 40<<16 | 40
	IDExchangeUnbindOk  MethodID = 40<<16 | 51

	IDQueueDeclare   MethodID = 50<<16 | 10
	IDQueueDeclareOk MethodID = 50<<16 | 11
	IDQueueBind      MethodID = 50<<16 | 20
	IDQueueBindOk    MethodID = 50<<16 | 21
	IDQueuePurge     MethodID = 50<<16 | 30
	IDQueuePurgeOk   MethodID = 50<<16 | 31
	IDQueueDelete    MethodID = 50<<16 | 40
	IDQueueDeleteOk  MethodID = 50<<16 | 41
	IDQueueUnbind    MethodID = 50<<16 | 50
	IDQueueUnbindOk  MethodID = 50<<16 | 51

	IDBasicQos          MethodID = 60<<16 | 10
	IDBasicQosOk        MethodID = 60<<16 | 11
	IDBasicConsume      MethodID = 60<<16 | 20
	IDBasicConsumeOk    MethodID = 60<<16 | 21
	IDBasicCancel       MethodID = 60<<16 | 30
	IDBasicCancelOk     MethodID = 60<<16 | 31
	IDBasicPublish      MethodID = 60<<16 | 40
	IDBasicReturn       MethodID = 60<<16 | 50
	IDBasicDeliver      MethodID = 60<<16 | 60
	IDBasicGet          MethodID = 60<<16 | 70
	IDBasicGetOk        MethodID = 60<<16 | 71
	IDBasicGetEmpty     MethodID = 60<<16 | 72
	IDBasicAck          MethodID = 60<<16 | 80
	IDBasicReject       MethodID = 60<<16 | 90
	IDBasicRecoverAsync MethodID = 60<<16 | 100
	IDBasicRecover      MethodID = 60<<16 | 110
	IDBasicRecoverOk    MethodID = 60<<16 | 111
	IDBasicNack         MethodID = 60<<16 | 120

	IDConfirmSelect   MethodID = 85<<16 | 10
	IDConfirmSelectOk MethodID = 85<<16 | 11

	IDTxSelect     MethodID = 90<<16 | 10
	IDTxSelectOk   MethodID = 90<<16 | 11
	IDTxCommit     MethodID = 90<<16 | 20
	IDTxCommitOk   MethodID = 90<<16 | 21
	IDTxRollback   MethodID = 90<<16 | 30
	IDTxRollbackOk MethodID = 90<<16 | 31
)

var methodKinds = map[MethodID]methodKind{
	IDConnectionStart:          kind[ConnectionStart]("connection.start"),
	IDConnectionStartOk:        kind[ConnectionStartOk]("connection.start-ok"),
	IDConnectionSecure:         kind[ConnectionSecure]("connection.secure"),
	IDConnectionSecureOk:       kind[ConnectionSecureOk]("connection.secure-ok"),
	IDConnectionTune:           kind[ConnectionTune]("connection.tune"),
	IDConnectionTuneOk:         kind[ConnectionTuneOk]("connection.tune-ok"),
	IDConnectionOpen:           kind[ConnectionOpen]("connection.open"),
	IDConnectionOpenOk:         kind[ConnectionOpenOk]("connection.open-ok"),
	IDConnectionClose:          kind[ConnectionClose]("connection.close"),
	IDConnectionCloseOk:        kind[ConnectionCloseOk]("connection.close-ok"),
	IDConnectionBlocked:        kind[ConnectionBlocked]("connection.blocked"),
	IDConnectionUnblocked:      kind[ConnectionUnblocked]("connection.unblocked"),
	IDConnectionUpdateSecret:   kind[ConnectionUpdateSecret]("connection.update-secret"),
	IDConnectionUpdateSecretOk: kind[ConnectionUpdateSecretOk]("connection.update-secret-ok"),
	IDChannelOpen:              kind[ChannelOpen]("channel.open"),
	IDChannelOpenOk:            kind[ChannelOpenOk]("channel.open-ok"),
	IDChannelFlow:              kind[ChannelFlow]("channel.flow"),
	IDChannelFlowOk:            kind[ChannelFlowOk]("channel.flow-ok"),
	IDChannelClose:             kind[ChannelClose]("channel.close"),
	IDChannelCloseOk:           kind[ChannelCloseOk]("channel.close-ok"),
	IDAccessRequest:            kind[AccessRequest]("access.request"),
	IDAccessRequestOk:          kind[AccessRequestOk]("access.request-ok"),
	IDExchangeDeclare:          kind[ExchangeDeclare]("exchange.declare"),
	IDExchangeDeclareOk:        kind[ExchangeDeclareOk]("exchange.declare-ok"),
	IDExchangeDelete:           kind[ExchangeDelete]("exchange.delete"),
	IDExchangeDeleteOk:         kind[ExchangeDeleteOk]("exchange.delete-ok"),
	IDExchangeBind:             kind[ExchangeBind]("exchange.bind"),
	IDExchangeBindOk:           kind[ExchangeBindOk]("exchange.bind-ok"),
	IDExchangeUnbind:           kind[ExchangeUnbind]("exchange.unbind"),
	IDExchangeUnbindOk:         kind[ExchangeUnbindOk]("exchange.unbind-ok"),
	IDQueueDeclare:             kind[QueueDeclare]("queue.declare"),
	IDQueueDeclareOk:           kind[QueueDeclareOk]("queue.declare-ok"),
	IDQueueBind:                kind[QueueBind]("queue.bind"),
	IDQueueBindOk:              kind[QueueBindOk]("queue.bind-ok"),
	IDQueuePurge:               kind[QueuePurge]("queue.purge"),
	IDQueuePurgeOk:             kind[QueuePurgeOk]("queue.purge-ok"),
	IDQueueDelete:              kind[QueueDelete]("queue.delete"),
	IDQueueDeleteOk:            kind[QueueDeleteOk]("queue.delete-ok"),
	IDQueueUnbind:              kind[QueueUnbind]("queue.unbind"),
	IDQueueUnbindOk:            kind[QueueUnbindOk]("queue.unbind-ok"),
	IDBasicQos:                 kind[BasicQos]("basic.qos"),
	IDBasicQosOk:               kind[BasicQosOk]("basic.qos-ok"),
	IDBasicConsume:             kind[BasicConsume]("basic.consume"),
	IDBasicConsumeOk:           kind[BasicConsumeOk]("basic.consume-ok"),
	IDBasicCancel:              kind[BasicCancel]("basic.cancel"),
	IDBasicCancelOk:            kind[BasicCancelOk]("basic.cancel-ok"),
	IDBasicPublish:             kind[BasicPublish]("basic.publish"),
	IDBasicReturn:              kind[BasicReturn]("basic.return"),
	IDBasicDeliver:             kind[BasicDeliver]("basic.deliver"),
	IDBasicGet:                 kind[BasicGet]("basic.get"),
	IDBasicGetOk:               kind[BasicGetOk]("basic.get-ok"),
	IDBasicGetEmpty:            kind[BasicGetEmpty]("basic.get-empty"),
	IDBasicAck:                 kind[BasicAck]("basic.ack"),
	IDBasicReject:              kind[BasicReject]("basic.reject"),
	IDBasicRecoverAsync:        kind[BasicRecoverAsync]("basic.recover-async"),
	IDBasicRecover:             kind[BasicRecover]("basic.recover"),
	IDBasicRecoverOk:           kind[BasicRecoverOk]("basic.recover-ok"),
	IDBasicNack:                kind[BasicNack]("basic.nack"),
	IDConfirmSelect:            kind[ConfirmSelect]("confirm.select"),
	IDConfirmSelectOk:          kind[ConfirmSelectOk]("confirm.select-ok"),
	IDTxSelect:                 kind[TxSelect]("tx.select"),
	IDTxSelectOk:               kind[TxSelectOk]("tx.select-ok"),
	IDTxCommit:                 kind[TxCommit]("tx.commit"),
	IDTxCommitOk:               kind[TxCommitOk]("tx.commit-ok"),
	IDTxRollback:               kind[TxRollback]("tx.rollback"),
	IDTxRollbackOk:             kind[TxRollbackOk]("tx.rollback-ok"),
}
