package drivers

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/conform/conform/internal/gate/protocol"
)

// casesPerProcess bounds what a driver accumulates, since the protocol never has it forget a handle.
const casesPerProcess = 200

// Pool lends each process to one case at a time. It is safe for concurrent use.
type Pool struct {
	// Hello is that of the first process.
	Hello protocol.Hello

	command Command
	slots   *semaphore.Weighted
	stopped sync.WaitGroup
	mu      sync.Mutex
	idle    []*Process
}

// NewPool starts one process, to learn that the command works. At most size are lent at once.
func NewPool(ctx context.Context, command Command, size int) (*Pool, error) {
	first, err := Start(ctx, command)
	if err != nil {
		return nil, err
	}
	return &Pool{Hello: first.Hello, command: command, slots: semaphore.NewWeighted(int64(size)), idle: []*Process{first}}, nil
}

// Lend waits for a turn and returns a process, which is a new one if fresh is set.
func (p *Pool) Lend(ctx context.Context, fresh bool) (process *Process, err error) {
	if err := p.slots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	p.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 && !fresh {
		process, p.idle = p.idle[last], p.idle[:last]
	}
	p.mu.Unlock()
	if process == nil {
		if process, err = Start(ctx, p.command); err != nil {
			p.slots.Release(1)
			return nil, err
		}
	}
	process.Cases++
	return process, nil
}

// Return takes a process back. Only one with nothing left running in it is clean, and is used again.
func (p *Pool) Return(process *Process, clean bool) {
	defer p.slots.Release(1)
	if !clean || process.Cases >= casesPerProcess {
		p.stopped.Go(process.Stop)
		return
	}
	process.complaints.forget()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, process)
}

// Close stops all processes, once each has been returned.
func (p *Pool) Close() {
	for _, process := range p.idle {
		p.stopped.Go(process.Stop)
	}
	p.idle = nil
	p.stopped.Wait()
}
