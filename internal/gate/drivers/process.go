package drivers

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync/atomic"
	"time"

	"github.com/conform/conform/internal/gate/protocol"
)

const (
	// helloTimeout leaves room for a command that compiles first.
	helloTimeout = time.Minute
	// exitTimeout is how long a driver gets to end after its input did.
	exitTimeout = time.Second
	// backlog is how many lines may wait in either direction.
	backlog = 1024
)

// Command starts a driver.
type Command struct {
	Args []string
	// Dir is the working directory, or empty for the current one.
	Dir string
	// Trace may be nil.
	Trace *Trace
}

// Process is one running driver. It is for one goroutine at a time.
type Process struct {
	Hello protocol.Hello
	// Messages is closed when the driver has ended or broken the protocol. Err then says which.
	Messages <-chan protocol.Message
	// Cases counts the times that a pool has lent it, this one included.
	Cases int

	requests chan []byte
	lastID   int
	stop     context.CancelFunc
	done     chan struct{}
	err      error

	complaints complaints
	trace      *Trace
	// hiddenPing is the id of the latest ping but the first. There are too many to trace.
	hiddenPing atomic.Int64
	pinged     bool
	// family holds pid and its descendants, once they have been looked up.
	pid    int
	family []string
}

// ProtocolError is a line that the driver protocol does not allow.
type ProtocolError struct{ error }

// Start runs the command and waits for its hello.
func Start(ctx context.Context, command Command) (*Process, error) {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	messages, hello := make(chan protocol.Message, backlog), make(chan protocol.Hello, 1)
	p := &Process{Messages: messages, requests: make(chan []byte, backlog), stop: stop, done: make(chan struct{}), trace: command.Trace}
	go func() {
		p.err = p.run(life, command, hello, messages)
		close(messages)
		close(p.done)
	}()
	var err error
	select {
	case p.Hello = <-hello:
		return p, nil
	case <-p.done:
		err = fmt.Errorf("the driver did not start: %w", p.err)
	case <-time.After(helloTimeout):
		err = fmt.Errorf("the driver sent no hello in %v; it must flush each line", helloTimeout)
	case <-ctx.Done():
		err = ctx.Err()
	}
	p.Stop()
	return nil, err
}

func (p *Process) run(life context.Context, command Command, hello chan<- protocol.Hello, messages chan<- protocol.Message) error {
	cmd := exec.CommandContext(life, command.Args[0], command.Args[1:]...)
	input, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	output, outputEnd := io.Pipe()
	cmd.Dir, cmd.Stdout, cmd.Stderr = command.Dir, outputEnd, io.MultiWriter(&p.complaints, p.trace)
	// Ending the input also reaches a driver that runs behind a wrapper, which a signal would not.
	cmd.Cancel, cmd.WaitDelay = input.Close, exitTimeout
	if err := cmd.Start(); err != nil {
		return err
	}
	p.pid = cmd.Process.Pid
	p.Remark("a new process")
	go p.write(life, input)
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the process state below says more
		outputEnd.Close()
		close(exited)
	}()
	err = p.read(life, output, hello, messages)
	p.stop()
	output.Close()
	<-exited
	if err != nil {
		return ProtocolError{err}
	}
	return errors.New(cmd.ProcessState.String() + p.complaints.cause())
}

func (p *Process) write(life context.Context, input io.WriteCloser) {
	for {
		select {
		case line := <-p.requests:
			if line == nil {
				input.Close()
			}
			_, _ = input.Write(line) // a driver that has gone is noticed by its output ending
		case <-life.Done():
			return
		}
	}
}

func (p *Process) read(life context.Context, output io.Reader, hello chan<- protocol.Hello, messages chan<- protocol.Message) error {
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, protocol.MaxLine)
	for lines.Scan() {
		line := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(line) == 0 {
			continue
		}
		if hello != nil {
			p.trace.show(fromDriver, line)
			first, err := protocol.ParseHello(line)
			if err != nil {
				return err
			}
			hello <- first
			hello = nil
			continue
		}
		message, err := protocol.ParseMessage(line)
		if message.ID == 0 || int64(message.ID) != p.hiddenPing.Load() {
			p.trace.show(fromDriver, line)
		}
		if err != nil {
			return err
		}
		select {
		case messages <- message:
		case <-life.Done():
			return nil
		}
	}
	if lines.Err() != nil {
		return fmt.Errorf("a line is longer than the limit of %d MiB", protocol.MaxLine>>20)
	}
	return nil
}

// Send queues the request under a new id, which it returns. It never waits for the driver.
func (p *Process) Send(request protocol.Request) (int, error) {
	p.lastID++
	request.ID = p.lastID
	line, err := request.Line()
	if err != nil {
		return 0, err
	}
	if request.Call == protocol.Ping && p.pinged {
		p.hiddenPing.Store(int64(request.ID))
	} else {
		p.pinged = p.pinged || request.Call == protocol.Ping
		p.trace.show(toDriver, line)
	}
	select {
	case p.requests <- line:
		return request.ID, nil
	default:
		return 0, fmt.Errorf("the driver has left %d calls unread", backlog)
	}
}

// Asked reports whether a request has had the id.
func (p *Process) Asked(id int) bool { return id <= p.lastID }

// EndInput ends the driver's input, after the requests that it has yet to read.
func (p *Process) EndInput() {
	select {
	case p.requests <- nil:
	default:
	}
}

// Remark adds a line to the trace.
func (p *Process) Remark(line string) { p.trace.show(remark, []byte(line)) }

// Complaints gives the part of the driver's standard error that is most likely to explain a crash, from the present case.
func (p *Process) Complaints() string { return p.complaints.excerpt() }

// Err says why Messages was closed.
func (p *Process) Err() error { return p.err }

// Stop ends the driver's input, kills it if it lingers, and waits until it is gone.
func (p *Process) Stop() {
	p.stop()
	<-p.done
}
