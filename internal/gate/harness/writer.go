package harness

import (
	"time"
)

const (
	// The client gets so many pauses to read one piece. If it does not, it gets the rest at once.
	piecePause, mostPauses = 200 * time.Microsecond, 2500
	// A frame is split only this near its start and its end. The middle of a long one teaches nothing more.
	splitHead, splitTail = 200, 16
)

// writer keeps a socket's writes in order and off the stage's goroutine, where a client that does not read would block it.
type writer struct{ previous chan struct{} }

// later queues a write. One that stirs gives the library its full patience from when it is done.
func (s *socket) later(stirs bool, write func()) {
	st, previous, done := s.stage, s.writer.previous, make(chan struct{})
	s.writer.previous = done
	st.writing++
	go func() {
		if previous != nil {
			<-previous
		}
		write()
		close(done)
		st.post(func() {
			if st.writing--; stirs {
				st.stir()
			}
		})
	}()
}

// split cuts data, which is the frames joined, at multiples of size. A size of 0 leaves it whole.
func split(data []byte, frames [][]byte, size int) (pieces [][]byte) {
	from, start := 0, 0
	for _, frame := range frames {
		end := start + len(frame)
		for at := start; size > 0 && at < end; at++ {
			if at > from && at%size == 0 && (at-start <= splitHead || end-at <= splitTail) {
				pieces, from = append(pieces, data[from:at]), at
			}
		}
		start = end
	}
	return append(pieces, data[from:])
}

// writePieces writes each piece once the client has read the one before, so that its reads end at the same bytes in every run.
func (s *socket) writePieces(pieces [][]byte) {
	reading := true
	for i, piece := range pieces {
		if i > 0 {
			reading = reading && s.awaitRead() && s.stage.post(s.stage.stir)
		}
		if _, err := s.conn.Write(piece); err != nil {
			return // the reader reports the end of the socket
		}
	}
}

// awaitRead reports whether the client is still reading. Where the system does not tell, one pause has to do.
func (s *socket) awaitRead() bool {
	for range mostPauses {
		count, known := unread(s.conn)
		if known && count == 0 {
			return true
		}
		if time.Sleep(piecePause); !known {
			return true
		}
	}
	return false
}
