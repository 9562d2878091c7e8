package attempts

import (
	"fmt"
	"slices"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
)

// laboured is how long a request takes on a broker that is overloaded.
const laboured = 2 * time.Second

// AllowForOverload marks an attempt with findings as too slow, if the broker could not keep up. It shows that by
// answering the clean-up slowly after it left a request unanswered, or by running into a timeout of its own. What was
// found from such a timeout on is no longer certain.
func (a *Attempt) AllowForOverload(h *history.History, unanswered bool, cleanUp Leftovers) {
	if len(a.Findings) == 0 || h == nil {
		return
	}
	if unanswered && cleanUp.Slowest > laboured {
		a.TooSlow = fmt.Sprintf("the broker was overloaded, and took %v over a delete", cleanUp.Slowest.Round(time.Second))
	}
	at, took := ownTimeout(h.Events)
	if at < 0 {
		return
	}
	a.TooSlow = fmt.Sprintf("the broker was overloaded, and gave up on a request after %v", took.Round(time.Second))
	for i := range a.Findings {
		a.Findings[i].Certain = a.Findings[i].Certain && a.Findings[i].Event < at
	}
}

// ownTimeout finds the first internal error over a request that the broker had laboured at, or gives -1.
func ownTimeout(events []history.Event) (at int, took time.Duration) {
	for at := range events {
		closing, ok := events[at].Method.(*wire.ConnectionClose)
		if !ok || closing.ReplyCode != wire.InternalError {
			continue
		}
		for _, request := range slices.Backward(events[:at]) {
			if request.Kind == history.Sent && request.Conn == events[at].Conn && request.Method.ID() == wire.NewMethodID(closing.ClassID, closing.MethodID) {
				if took = events[at].At - request.At; took > laboured {
					return at, took
				}
				break
			}
		}
	}
	return -1, 0
}
