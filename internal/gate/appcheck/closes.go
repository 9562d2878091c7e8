package appcheck

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/protocol"
)

// carries reports whether an error gives the close's code and text. Without a code of its own, its text may give both.
func carries(err wire.Table, closed *wire.ConnectionClose) bool {
	text, _ := wire.Lookup[string](err, "text")
	code := protocol.Int(err, "code")
	hasCode := code == int64(closed.ReplyCode) || code == 0 && strings.Contains(text, strconv.Itoa(int(closed.ReplyCode)))
	return hasCode && strings.Contains(text, closed.ReplyText)
}

func describeClose(closed *wire.ConnectionClose) string {
	return fmt.Sprintf("an error with code %d and text %s", closed.ReplyCode, wire.FormatValue(closed.ReplyText))
}

// closeDebts lists what the application has yet to be told about a handle that ended without its asking.
func (l *Judge) closeDebts(h *Handle) (debts []Finding) {
	if !h.heard || !h.certainlyDead() || h.closing || h.Connection.closing || h.Connection.recovery != nil {
		return nil
	}
	event, closed := protocol.ConnectionClosed, h.Connection.socket.closedWith
	if h.channel != nil {
		event, closed = protocol.ChannelClosed, h.channel.closedWith
	}
	listeners := l.style.Listeners[event]
	for _, via := range listeners {
		if !slices.Contains(h.closeReports, via) {
			debts = append(debts, h.missed(event, via, Finding{
				Message: "the application never heard that the handle had ended", Want: describeEvent(event, h, via, nil), Got: "nothing",
			}))
		}
	}
	overtaken := h.Connection.socket.cut || h.channel != nil && h.Connection.dead()
	if len(listeners) == 0 || len(debts) > 0 || closed == nil || overtaken || slices.ContainsFunc(h.errors, func(err wire.Table) bool { return carries(err, closed) }) {
		return debts
	}
	return []Finding{{
		Check: checkName(ErrorAsSent, event), Message: "the application never got the reason that the server gave",
		Want: describeClose(closed), Got: protocol.Summary(h.errors[len(h.errors)-1]),
	}}
}
