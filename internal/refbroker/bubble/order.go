package bubble

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/conform/conform/internal/amqp/wire"
)

// orderByChannel sorts the frames that a client wrote at one instant by channel, moving none past a frame of
// channel 0. Goroutines that share a connection then give the same bytes in whatever order they ran, and a broker
// promises no order between channels. Anything but whole frames is left alone.
func orderByChannel(written []byte) {
	var splitter wire.Splitter
	var frames []wire.Frame
	for splitter.Feed(written); len(splitter.Pending()) > 0; {
		frame, ok, _ := splitter.Next()
		if !ok {
			return
		}
		frames = append(frames, frame)
	}
	byChannel := func(a, b wire.Frame) int { return cmp.Compare(a.Channel, b.Channel) }
	start := 0
	for i := 0; i <= len(frames); i++ {
		if i == len(frames) || frames[i].Channel == 0 {
			slices.SortStableFunc(frames[start:i], byChannel)
			start = i + 1
		}
	}
	var ordered bytes.Buffer
	ordered.Grow(len(written))
	for _, frame := range frames {
		ordered.Write(frame.Raw)
	}
	copy(written, ordered.Bytes())
}
