package requests

const chunkSize = 128

// Slab hands out many zeroed values from a few large allocations, which the next case uses again. Its own zero value
// is ready to use.
type Slab[T any] struct {
	chunks []*[chunkSize]T
	used   int
}

// New returns a zeroed value that stays valid until Reset.
func (s *Slab[T]) New() *T {
	if s.used == len(s.chunks)*chunkSize {
		s.chunks = append(s.chunks, new([chunkSize]T))
	}
	s.used++
	return &s.chunks[(s.used-1)/chunkSize][(s.used-1)%chunkSize]
}

// Reset takes back every value.
func (s *Slab[T]) Reset() {
	for i := 0; i*chunkSize < s.used; i++ {
		clear(s.chunks[i][:min(chunkSize, s.used-i*chunkSize)])
	}
	s.used = 0
}
