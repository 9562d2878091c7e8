package cases

import (
	"slices"
	"strings"

	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/scenario"
)

const (
	ack  = scenario.ServerAck
	nack = scenario.ServerNack
)

// confirmOrder is one way to confirm some publishes.
type confirmOrder struct {
	steps steps
	// batched means that one confirm covers several publishes, and reordered that one passes over an earlier publish.
	batched, reordered bool
}

// confirmOrders lists every way in which a server may confirm so many publishes.
func confirmOrders(outstanding int) (orders []confirmOrder) {
	if outstanding == 0 {
		return []confirmOrder{{}}
	}
	for _, verdict := range []string{nack, ack} {
		for pick := range outstanding {
			for _, rest := range confirmOrders(outstanding - 1) {
				orders = append(orders, confirmOrder{join(confirm(verdict, ch, pick, false), rest.steps), rest.batched, rest.reordered || pick > 0})
			}
			for _, rest := range confirmOrders(outstanding - pick - 1) {
				if pick > 0 {
					orders = append(orders, confirmOrder{join(confirm(verdict, ch, pick, true), rest.steps), true, rest.reordered})
				}
			}
		}
	}
	return orders
}

func manually(parts ...steps) *scenario.Scenario {
	return scriptWith(scenario.Gate{ManualConfirms: true}, ready("confirm", true), join(parts...))
}

func confirmCases() []fixed {
	three := tracked(ch).times(3)
	orders := func(batched, reordered bool) []*scenario.Scenario {
		chosen := slices.DeleteFunc(confirmOrders(3), func(o confirmOrder) bool { return o.batched != batched || o.reordered != reordered })
		return each(chosen, func(o confirmOrder) *scenario.Scenario { return manually(three, o.steps) })
	}
	await := call("confirm.wait", ch)
	return []fixed{
		newCase("confirm/in-order", confirmSource, "Acks and nacks of single publishes, in order, are reported as sent.", orders(false, false)...),
		newCase("confirm/batched", confirmSource, "A confirm with multiple set covers every publish up to its tag.", orders(true, false)...),
		newCase("confirm/out-of-order", confirmSource, "Confirms that pass over earlier publishes are each reported as sent.", orders(false, true)...),
		newCase("confirm/batch-after-gap", confirmSource, "A batch leaves the verdict of a publish that was confirmed ahead of it as it was.", orders(true, true)...),
		newCase("confirm/batch-of-one", confirmSource, "A confirm with multiple set may cover a single publish.",
			manually(tracked(ch), confirm(ack, ch, 0, true), tracked(ch), confirm(nack, ch, 0, true), tracked(ch), confirm(ack, ch, 0, true))),
		newCase("confirm/large-batch", confirmSource, "One confirm may cover hundreds of publishes.",
			manually(tracked(ch).times(200), confirm(nack, ch, 0, false), confirm(ack, ch, 150, true))),
		newCase("confirm/one-segment", confirmSource, "Confirms that arrive together are all reported.",
			manually(three, hold(), confirm(ack, ch, 0, false), confirm(nack, ch, 0, false), confirm(ack, ch, 0, false), release())),
		newCase("confirm/untracked-publishes", confirmSource, "Publishes whose outcome nobody wants still use up their tags.",
			manually(publish(ch, queue, 0), tracked(ch), publish(ch, queue, 0), tracked(ch), confirm(nack, ch, 0, false), confirm(ack, ch, 1, true), confirm(nack, ch, 0, false))),
		newCase("confirm/per-channel", confirmSource, "Each channel numbers its own publishes.",
			manually(open(other, "confirm", true), tracked(ch), tracked(other), tracked(other), confirm(nack, other, 0, false), confirm(ack, ch, 0, false))),
		newCase("confirm/after-refused-publish", confirmSource, "A publish that the library refuses uses up no tag.",
			manually(publish(ch, queue, 0, "outcome", true, "properties", wire.NewTable("priority", 256)), tracked(ch), confirm(ack, ch, 0, false)),
			manually(publish(ch, strings.Repeat("k", 256), 0, "outcome", true), tracked(ch), confirm(ack, ch, 0, false))),
		newCase("confirm/returned", confirmSource, "A publish that is returned and then acked is reported as both.",
			script(ready("confirm", true), publish(ch, "nowhere", 10, "mandatory", true, "outcome", true), tracked(ch))),
		newCase("confirm/wait", confirmSource, "A wait for all confirms ends with the last of them, and fails if one is a nack.",
			manually(three, await, confirm(ack, ch, 2, false), confirm(ack, ch, 1, true), await),
			manually(three, await, confirm(nack, ch, 1, false), confirm(ack, ch, 0, false), confirm(ack, ch, 0, false))),
		newCase("confirm/wait-after-close", confirmSource, "A wait for confirms that were lost with their channel fails.",
			manually(tracked(ch), closeBy(ch, wire.NotFound), await),
			manually(publish(ch, queue, 0), closeBy(ch, wire.NotFound), await, await)),
	}
}
