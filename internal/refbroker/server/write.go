package server

import "time"

func (c *conn) startFlush() {
	if !c.flushing {
		c.flushing = true
		c.server.workers.Go(c.flush)
	}
}

// flush writes until nothing is left, and then ends the socket if the broker is done with it.
func (c *conn) flush() {
	for {
		var batch *[]byte
		var ended, aborted bool
		c.server.locked(func() { batch, ended, aborted = c.takeBatch(), c.ended, c.aborted })
		if batch == nil {
			if ended {
				c.hangUp(aborted)
			}
			return
		}
		err := c.writeBatch(*batch)
		if *batch = (*batch)[:0]; cap(*batch) <= largestPooled {
			outputBuffers.Put(batch)
		}
		c.server.do(func() { c.finishBatch(err) })
	}
}

func (c *conn) takeBatch() *[]byte {
	batch := c.output
	c.writing, c.output, c.flushing = c.Backlog(), nil, batch != nil
	if c.aborted {
		_ = c.socket.SetWriteDeadline(time.Now().Add(abortTimeout))
	}
	return batch
}

// writeBatch lets the backlog fall piece by piece, so that the broker can tell a slow client from a stalled one.
func (c *conn) writeBatch(batch []byte) error {
	const piece = 64 << 10
	for ; len(batch) > piece; batch = batch[piece:] {
		if _, err := c.socket.Write(batch[:piece]); err != nil {
			return err
		}
		c.server.locked(func() { c.writing -= piece })
	}
	_, err := c.socket.Write(batch)
	return err
}

func (c *conn) finishBatch(err error) {
	c.writing = 0
	switch {
	case err != nil:
		// The reader reports the loss, after whatever the client still sent. It must wake for that.
		c.output, c.broken = nil, true
		c.resumed.Signal()
	case c.output == nil && !c.ended:
		c.link.Drained()
	}
}

// hangUp ends the socket. Closing it with bytes unread would reset it, and the client could lose the close frame, so
// an orderly end closes the sending half first and waits for the client's.
func (c *conn) hangUp(abort bool) {
	if abort {
		time.Sleep(c.server.config.ResetDelay)
		reset(c.socket)
	} else if half, ok := c.socket.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		<-c.readerDone
	}
	_ = c.socket.Close()
	c.server.locked(func() { delete(c.server.conns, c) })
}
