package defects_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
)

var _ = DescribeTable("a commit that succeeds though a quorum queue refused m1", func(refusedByClassic, defect string) {
	c := defects.NewComparison(defects.Broker{Product: "RabbitMQ", Version: "4.2.5"})
	c.Follow(defects.Step{
		Step:   &scenario.Step{Commit: &scenario.Plain{}},
		Queues: []defects.Queue{{Name: "q", Type: topology.Quorum}, {Name: "c", Type: topology.Classic}},
		Notes:  []history.Note{{Kind: history.Refused, Queue: "q", Label: "m1"}, {Kind: history.Refused, Queue: "c", Label: refusedByClassic}},
	})
	label := c.Label(defects.Difference{Check: "commit/quorum/commit-ok-for-channel-close-406"})
	Expect(label.On(check.Failure{}).Defect.ID).To(Equal(defect))
},
	Entry("is the known defect if a classic queue refused the same message", "m1", "refused-commit"),
	Entry("and is not if it refused another", "m2", ""),
)
