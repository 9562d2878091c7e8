package broker

import "slices"

const firstBufferSize, largestKeptBuffer, mostKeptBuffers = 1 << 10, 2 * deliveryBacklog, 8

// Buffers are empty output buffers. A simulation makes thousands of brokers a second, and saves much by passing them on.
type Buffers struct{ spare [][]byte }

// ReleaseBuffers gives up the broker's buffers, for the [Config] of another.
func (b *Broker) ReleaseBuffers() *Buffers {
	released := b.config.Buffers
	b.config.Buffers = new(Buffers)
	return released
}

func (b *Buffers) take() []byte {
	last := len(b.spare) - 1
	if last < 0 {
		return make([]byte, 0, firstBufferSize)
	}
	buffer := b.spare[last]
	b.spare = slices.Delete(b.spare, last, last+1)
	return buffer
}

func (b *Buffers) keep(buffer []byte) {
	if cap(buffer) <= largestKeptBuffer && len(b.spare) < mostKeptBuffers {
		b.spare = append(b.spare, buffer[:0])
	}
}
