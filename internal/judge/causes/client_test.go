package causes_test

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/judge/causes"
	"github.com/conform/conform/internal/run/result"
)

var _ = DescribeTable("the severity of a client's failure",
	func(check string, atLimit bool, want result.Severity) {
		Expect(causes.ObserveClient(result.Failure{Check: check, Aside: atLimit}).Severity).To(Equal(want))
	},
	Entry(nil, "call-settles/queue.declare", false, result.Crash),
	Entry(nil, "event-arrives/basic.return/listener", false, result.Loss),
	Entry(nil, "event-as-sent/basic.deliver/listener/headers/int64", false, result.Corruption),
	Entry(nil, "event-as-sent/basic.deliver/listener/headers/int64", true, result.Detail),
)
