package bound_test

import (
	"math"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/judge/property/bound"
)

var _ = Describe("a moment", func() {
	set, event := bound.Moment{At: time.Second, Event: 3}, bound.Moment{At: 2 * time.Second, Event: 7}

	It("leaves open whether a timer fires before or after the events of its instant", func() {
		Expect(set.Earliest(time.Second).Before(event)).To(BeTrue())
		Expect(event.Before(set.Latest(time.Second))).To(BeTrue())
	})

	It("does not let a timer of no time fire before it was set", func() {
		Expect(set.Earliest(-time.Millisecond)).To(Equal(set))
	})

	It("never overflows", func() {
		Expect(set.Latest(math.MaxInt64)).To(Equal(bound.Never))
		Expect(bound.Never.Earliest(1)).To(Equal(bound.Never))
	})

	It("is counted among sorted ones with or without itself", func() {
		sorted := []bound.Moment{set, event, event}
		Expect(bound.CountBefore(sorted, event)).To(Equal(1))
		Expect(bound.CountNotAfter(sorted, event)).To(Equal(3))
	})
})
