package explore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/conform/conform/internal/gate/wirecheck"
	"github.com/conform/conform/internal/refbroker/server"
)

const (
	// DiskSync is long enough for a crash to fall between a publish and its confirm, and short enough to slow no test.
	DiskSync = time.Millisecond
	// resetDelay stands for a network. Over loopback a reset can come back within the very call that wrote a message, and
	// tell the publisher what no real socket would.
	resetDelay = 20 * time.Millisecond
	// endGrace is how long a command gets between the request to end and the kill.
	endGrace = time.Second
	// keptOutput is how many of its last bytes of output are kept.
	keptOutput = 32 << 10
)

// Command is a test in any language, which dials the broker that a variable names.
type Command struct {
	Args []string
	// Broker is what each run starts from.
	Broker server.Config
	// Listen opens a run's port, and returns the settings for the command's environment that name the broker.
	Listen  func(*server.Server) (listener net.Listener, settings []string, err error)
	Timeout time.Duration
}

// Run is a [Subject]. When it returns, no process of the command's group is left.
func (c *Command) Run(ctx context.Context, plan Plan) (*Run, error) {
	var recording Recording
	config := c.Broker
	config.Observe, config.ResetDelay = recording.Add, resetDelay
	broker, err := server.New(config)
	if err != nil {
		return nil, err
	}
	defer broker.Close()
	if err := broker.Arm(plan...); err != nil {
		return nil, err
	}
	inner, settings, err := c.Listen(broker)
	if err != nil {
		return nil, err
	}
	defer inner.Close()
	listener := wirecheck.NewListener(inner)
	go func() { _ = broker.Serve(listener) }() // if it fails, so does the command

	run := &Run{Plan: plan}
	if err := c.execute(ctx, settings, run); err != nil {
		return nil, err
	}
	broker.Heal(false)
	listener.Stop()
	run.Statuses, run.History = broker.Faults(), recording.Stop()
	run.History.Frames = listener.Frames()
	for _, violation := range listener.Violations() {
		// Several libraries hang up on a connection.close without answering, which harms no application.
		if violation.Check != wirecheck.ConnectionClose || len(run.fired()) == 0 {
			run.Failures = append(run.Failures, Failure{violation.Check, violation.Message})
		}
	}
	return run, nil
}

func (c *Command) execute(ctx context.Context, settings []string, run *Run) error {
	// With a pipe of its own, waiting for the command does not also wait for children that it left behind.
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	limited, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	cmd := exec.CommandContext(limited, c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), settings...), writer, writer
	cmd.SysProcAttr = ownGroup()
	cmd.Cancel, cmd.WaitDelay = func() error { return endGroup(cmd.Process, false) }, endGrace

	began := time.Now()
	err = cmd.Start()
	writer.Close()
	if err != nil {
		return fmt.Errorf("cannot run the test command: %w", err)
	}
	output, drained := new(tail), make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(output, reader)
	}()
	err = cmd.Wait()
	run.Took = time.Since(began)
	_ = endGroup(cmd.Process, true) // most often nothing is left of it
	select {
	case <-drained:
	case <-time.After(endGrace):
	}
	switch run.Output = output.String(); {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && errors.Is(limited.Err(), context.DeadlineExceeded):
		run.Failures = []Failure{{Ends, fmt.Sprintf("the command had not ended after %v", c.Timeout)}}
	case err != nil:
		run.Failures = []Failure{{Succeeds, "the command failed: " + err.Error()}}
	}
	return nil
}

// tail keeps the last bytes written to it.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data[max(len(t.data)-keptOutput, 0):], data...)
	return len(data), nil
}

func (t *tail) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return string(t.data)
}
