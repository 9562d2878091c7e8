package harness

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/gate/appcheck"
	"github.com/conform/conform/internal/gate/protocol"
	"github.com/conform/conform/internal/scenario"
)

var _ = Describe("a library's own timeout", func() {
	delayed := func(delay time.Duration, split int) *stage {
		st := &stage{scenario: &scenario.Scenario{Gate: &scenario.Gate{Split: split}}, app: appcheck.New(protocol.Style{}, nil)}
		st.dueAt = time.Now().Add(-delay)
		return st
	}

	It("may explain the failure of a call that began in an earlier step", func() {
		st := delayed(time.Minute, 0)
		st.app.Called(protocol.Request{ID: 1, Call: "connection.open", As: "conn"}, appcheck.Delivery{})
		st.begin(2, "a later step")
		Expect(st.mayHaveTimedOut(appcheck.CallSucceeds)).To(BeTrue())
		Expect(st.mayHaveTimedOut(appcheck.EventAsSent)).To(BeFalse())
	})

	It("explains nothing after a delay that no call outlasted", func() {
		st := delayed(time.Hour, 0)
		st.begin(2, "a later step")
		Expect(st.dueAt).To(BeTemporally(">", time.Now().Add(-time.Minute)))
	})

	It("may end a connection on which split bytes trickle for long", func() {
		Expect(delayed(time.Minute, 1).mayHaveTimedOut(appcheck.ConnectionSurvives)).To(BeTrue())
		Expect(delayed(shortestTimeout, 1).mayHaveTimedOut(appcheck.ConnectionSurvives)).To(BeFalse())
	})
})
