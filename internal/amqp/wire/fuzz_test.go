package wire_test

import (
	"bytes"
	"testing"

	"pgregory.net/rapid"

	"github.com/conform/conform/internal/testkit/seeded"
)

// Whatever decodes must encode, and to bytes that survive a second round unchanged.
func FuzzCodec(f *testing.F) {
	for seed := range 40 {
		f.Add(encode(64, rapid.Custom(seeded.Command).Example(seed)), uint16(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte, cut uint16) {
		at := min(int(cut), len(data))
		commands, _ := decode(data[:at], data[at:])
		for _, command := range commands {
			first := encode(0, command)
			again, err := decode(first)
			if err != nil || len(again) != 1 || !bytes.Equal(encode(0, again[0]), first) {
				t.Fatalf("%v came back as %v, error %v", command, again, err)
			}
		}
	})
}
