package route

import (
	"encoding/binary"
	"math"

	"github.com/conform/conform/internal/amqp/wire"
)

// A key must lead to the same queue as on RabbitMQ, so this file gives the numbers that Erlang's phash2 and its
// generator exs1024 give.

const (
	goldenRatio = 0x9e3779b9
	hashMask    = 1<<27 - 1
	// The hashes of Erlang's atoms.
	hashOfUndefined, hashOfTrue, hashOfFalse = 45914356, 506293, 7111573
)

// Each type of term is salted with a multiple of the golden ratio.
const (
	endOfListSalt = 2 * goldenRatio % (1 << 32)
	floatSalt     = 12 * goldenRatio % (1 << 32)
	bytesSalt     = 13 * goldenRatio % (1 << 32)
)

// seedOf takes an integer as it is, and hashes any other value. Tables, arrays and decimals count as missing.
func seedOf(value any) uint64 {
	switch v := value.(type) {
	case string:
		return uint64(hashBytes(0, []byte(v)) & hashMask)
	case []byte:
		return uint64(hashBytes(0, v) & hashMask)
	case wire.Timestamp:
		return uint64(v) * 1000
	case float32:
		return seedOf(float64(v))
	case float64:
		bits := math.Float64bits(v)
		return uint64(lookup2{floatSalt + uint32(bits>>32), floatSalt + uint32(bits), 0}.mixed()[2] & hashMask)
	case bool:
		if v {
			return hashOfTrue
		}
		return hashOfFalse
	}
	if number, is := wire.AsInt(value); is {
		return uint64(number)
	}
	return hashOfUndefined
}

func hashOfList(items []string) (hash uint32) {
	for _, item := range items {
		hash = hashBytes(hash, []byte(item))
	}
	const emptyList = 2
	return lookup2{endOfListSalt + emptyList, endOfListSalt, hash}.mixed()[2] & hashMask
}

// lookup2 is the state of Bob Jenkins's hash of that name. Its last word is the result.
type lookup2 [3]uint32

func (s lookup2) mixed() lookup2 {
	for step, shift := range [9]int{13, 8, 13, 12, 16, 5, 3, 10, 15} {
		this, next, last := step%3, s[(step+1)%3], s[(step+2)%3]
		shifted := last >> shift
		if this == 1 {
			shifted = last << shift
		}
		s[this] = (s[this] - next - last) ^ shifted
	}
	return s
}

func (s lookup2) plus(block []byte) lookup2 {
	for i := range s {
		s[i] += binary.LittleEndian.Uint32(block[4*i:])
	}
	return s
}

// hashBytes continues a hash.
func hashBytes(hash uint32, data []byte) uint32 {
	const blockSize = 12
	s, size := lookup2{goldenRatio, goldenRatio, hash + bytesSalt}, uint32(len(data))
	if size == 0 {
		return s[2]
	}
	for ; len(data) >= blockSize; data = data[blockSize:] {
		s = s.plus(data).mixed()
	}
	// The last block leaves its ninth byte free for the size.
	var last [blockSize]byte
	copy(last[9:], data[copy(last[:8], data):])
	s[2] += size
	return s.plus(last[:]).mixed()[2]
}

// xorshift is Vigna's xorshift1024*.
type xorshift struct {
	words [16]uint64
	at    int
}

func newXorshift(seed uint64) (x xorshift) {
	const mask = 1<<21 - 1
	spread := func(prime uint64) uint64 { return (seed&mask + 1) * prime & mask }
	// xorshift64* fills the state, from its end.
	state := spread(2097131)<<43 | spread(2097133)<<22 | spread(2097143)<<1 | 1
	for i := len(x.words) - 1; i >= 0; i-- {
		state ^= state >> 12
		state ^= state << 25
		state ^= state >> 27
		x.words[i] = state * 2685821657736338717
	}
	return x
}

// fraction is between 0 and 1.
func (x *xorshift) fraction() float64 {
	first := x.words[x.at]
	x.at = (x.at + 1) % len(x.words)
	second := x.words[x.at] ^ x.words[x.at]<<31
	x.words[x.at] = first ^ first>>30 ^ second ^ second>>11
	return float64(x.words[x.at]*1181783497276652981) / (1 << 64)
}
