package collect_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/conform/conform/internal/refbroker/broker/collect"
	"github.com/conform/conform/internal/testkit/seeded"
)

func TestCollect(t *testing.T) {
	seeded.RunSpecs(t, "collect")
}

// swell adds and removes at random, so that a container grows past a thousand items and empties again, twice.
func swell(add func(item int), remove func(random int)) {
	random := rand.New(rand.NewPCG(1, 1))
	size := 0
	for _, percentAdds := range []int{75, 20, 75, 20} {
		for range 3000 {
			if size == 0 || random.IntN(100) < percentAdds {
				add(random.Int())
				size++
			} else {
				remove(random.IntN(size))
				size--
			}
		}
	}
}

var _ = Describe("a container behaves like a slice while it grows and shrinks", func() {
	var model []int
	BeforeEach(func() { model = nil })

	It("as a deque", func() {
		var deque collect.Deque[int]
		swell(func(item int) {
			deque.Push(item)
			model = append(model, item)
		}, func(random int) {
			moved := random % 3
			deque.MoveToFront(moved)
			model = slices.Concat(model[len(model)-moved:], model[:len(model)-moved])
			Expect(*deque.At(random)).To(Equal(model[random]))
			Expect(deque.Pop()).To(Equal(model[0]))
			model = model[1:]
		})
	})

	It("as a heap", func() {
		var heap collect.Heap[int]
		swell(func(item int) {
			heap.Push(collect.Rank{Major: int64(item >> 56), Minor: int64(item)}, item)
			model = append(model, item)
		}, func(int) {
			least := slices.Min(model)
			Expect(heap.Pop()).To(Equal(least))
			model = slices.DeleteFunc(model, func(item int) bool { return item == least })
		})
	})

	It("as a set", func() {
		var set collect.Set[int]
		swell(func(item int) {
			set.Add(item)
			set.Add(item)
			model = append(model, item)
		}, func(random int) {
			set.Remove(model[random])
			set.Remove(model[random])
			Expect(slices.Contains(set.Items(), model[random])).To(BeFalse())
			model = slices.Delete(model, random, random+1)
			Expect(set.Len()).To(Equal(len(model)))
		})
	})
})
