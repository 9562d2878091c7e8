package fault_test

import (
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/target/fault"
)

var _ = Describe("a spec", func() {
	DescribeTable("is refused with the cause",
		func(spec fault.Spec, want string) {
			Expect(spec.Validate()).To(MatchError(ContainSubstring(want)))
			in := new(fault.Injector)
			Expect(in.Arm(fault.Spec{Do: fault.Reset}, spec)).To(MatchError(HavePrefix("fault 2: ")))
			Expect(in.Statuses()).To(BeEmpty())
		},
		Entry(nil, fault.Spec{Do: "Reset"}, `did you mean "reset"?`),
		Entry(nil, fault.Spec{}, "choose from alarm, cancel-consumer"),
		Entry(nil, fault.Spec{Do: fault.Reset, After: "publish"}, `did you mean "basic.publish"?`),
		Entry(nil, fault.Spec{Do: fault.Reset, After: "queue.declar"}, `did you mean "queue.declare"?`),
		Entry(nil, fault.Spec{Do: fault.Reset, After: "frame", Before: "frame"}, "only one of"),
		Entry(nil, fault.Spec{Do: fault.Reset, Nth: 3}, "need an event"),
		Entry(nil, fault.Spec{Do: fault.Reset, For: time.Second}, `reset takes no "for"`),
		Entry(nil, fault.Spec{Do: fault.Reset, After: "confirm", From: "client"}, "comes from the broker"),
		Entry(nil, fault.Spec{Do: fault.Reset, After: "frame", Nth: -1}, "negative"),
		Entry(nil, fault.Spec{Do: fault.Stall, For: -1}, "between zero and ten years"),
		Entry(nil, fault.Spec{Do: fault.Stall, To: "server"}, "client, broker"),
		Entry(nil, fault.Spec{Do: fault.Alarm, Resource: "disc"}, `did you mean "disk"?`),
		Entry(nil, fault.Spec{Do: fault.CloseChannel, Text: string(make([]byte, 256))}, "longer than 255"),
	)

	It("is refused past the limit on faults", func() {
		Expect(new(fault.Injector).Arm(make([]fault.Spec, fault.MaxFaults+1)...)).To(MatchError("more than 10000 faults"))
	})

	DescribeTable("reads as a phrase",
		func(spec fault.Spec, want string) { Expect(spec.String()).To(Equal(want)) },
		Entry(nil, fault.Spec{Do: fault.Reset, After: "basic.publish", Nth: 3, Connection: "p\n"}, `reset after basic.publish #3 on connection p\n`),
		Entry(nil, fault.Spec{Do: fault.HoldConfirms, For: 5 * time.Second}, "hold-confirms for 5s before confirm"),
		Entry(nil, fault.Spec{Do: fault.Alarm, Resource: "disk", At: time.Second}, "alarm on disk at 1s"),
	)
})
