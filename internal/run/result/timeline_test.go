package result_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/wire"
	"github.com/conform/conform/internal/run/result"
)

var _ = DescribeTable("a long history keeps what led up to the offence", func(offending, before, after int) {
	h := new(history.History)
	for i := range 1000 {
		h.Add(history.Event{At: time.Duration(i), Kind: history.Fault})
	}
	t := result.NewTimeline(h, offending, 100)
	Expect([]int{t.Before, len(t.Events), t.After}).To(Equal([]int{before, 100, after}))
	for _, event := range t.Events {
		Expect(event.Offending).To(Equal(event.At == time.Duration(offending)))
	}
},
	Entry("at the start", 3, 0, 900),
	Entry("in the middle", 500, 411, 489),
	Entry("at the end", 999, 900, 0),
	Entry("and its end if there is none", -1, 900, 0),
)

var _ = It("takes queue depths from the broker's notes, and from declare-ok", func() {
	h := new(history.History)
	h.AddNote(history.Note{Kind: history.Depth, Queue: "a", Ready: 2, Unacked: 1})
	h.Add(history.Event{Kind: history.Received, Command: wire.Command{Method: &wire.QueueDeclareOk{Queue: "b", MessageCount: 5}}})
	Expect(result.NewTimeline(h, -1, 10).Events).To(HaveExactElements(
		HaveField("Depth", &result.Depth{Queue: "a", Ready: 2, Unacked: 1}),
		HaveField("Depth", &result.Depth{Queue: "b", Ready: 5}),
	))
})

var _ = It("marks what never came, in place of the event at which the wait ended", func() {
	h := new(history.History)
	h.Add(history.Event{At: time.Second, Kind: history.Quiet})
	h.Add(history.Event{Kind: history.Closed})
	t := result.NewTimeline(h, 0, 10)
	result.MarkMissing(t, "basic.deliver")
	Expect(t.Events).To(Equal([]result.Event{
		{At: time.Second, Kind: "quiet"}, {At: time.Second, Kind: "missing", Text: "basic.deliver", Offending: true}, {Kind: "closed"},
	}))
})
