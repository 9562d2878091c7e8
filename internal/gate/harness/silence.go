package harness

import (
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/gate/appcheck"
)

// silence makes what has been sent the server's last word.
func (s *socket) silence(description string) {
	s.muted, s.closing[0] = true, true
	s.record.Silence()
	s.judge.Abandon()
	s.stage.note(history.Fault, s.number, description)
	s.stage.pump()
}

// noticed reports whether the library gives the connection up in time. Its timers run on the wall clock, so a busy
// machine must not make the time longer.
func (s *socket) noticed(connection *appcheck.Handle, within time.Duration) bool {
	end := time.Now().Add(within)
	return s.stage.await(func() bool { return s.ended || s.gaveUp || connection.Told() }, func() time.Duration {
		return s.stage.quiet + time.Until(end)
	})
}

// mute gives the client three heartbeat intervals to notice, and after a warning a good while more:
// the protocol says that it should close after two, but not how soon after.
func (s *socket) mute(connection *appcheck.Handle) {
	const slack, grace = 1500 * time.Millisecond, 12 * time.Second
	interval := time.Duration(s.judge.Agreed().Heartbeat) * time.Second
	if interval == 0 {
		return
	}
	s.silence("the server goes silent")
	finding := appcheck.Finding{Check: SilenceNoticed, Want: fmt.Sprintf("the connection given up after about %v", 2*interval)}
	switch {
	case s.noticed(connection, 3*interval+slack):
	case s.noticed(connection, grace):
		finding.Message, finding.Warning = "the library took much longer than two heartbeat intervals to notice a silent server", true
		s.stage.judged(finding)
	default:
		finding.Message, finding.Got = "the library did not notice a silent server", fmt.Sprintf("nothing in %v", 3*interval+slack+grace)
		s.stage.judged(finding)
	}
	if !s.ended {
		s.sever(false)
	}
}

// corrupt demands only that the application survives and its calls settle. No sound broker sends such bytes.
func (s *socket) corrupt(connection *appcheck.Handle, raw []byte) {
	s.silence("the server sends " + wire.FormatBody(raw))
	s.later(true, func() { s.writePieces([][]byte{raw}) })
	if !s.noticed(connection, s.stage.patience) {
		s.stage.judged(appcheck.Finding{Check: GarbageNoticed, Message: "the library kept a connection on which the server had broken the protocol", Warning: true})
	}
	if !s.ended {
		s.sever(false)
	}
}
