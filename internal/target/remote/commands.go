package remote

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/conform/conform/internal/amqp/client"
	"github.com/conform/conform/internal/amqp/history"
	"github.com/conform/conform/internal/target"
)

const (
	commandTimeout = 3 * time.Minute
	// startTimeout is how long a broker has to accept logins once its command has returned.
	startTimeout = 2 * time.Minute
	// stopTimeout is how long a broker has to drop its connections once its command has returned.
	stopTimeout  = 5 * time.Second
	pollInterval = 50 * time.Millisecond
)

// Commands are the user's shell commands. An empty one is absent.
type Commands struct {
	// Start starts the broker, in the foreground or not. It runs first, and again whenever the broker has gone down.
	Start string
	// Crash kills the broker without warning. Restart or else Start follows it, unless the broker is back by then.
	Crash string
	// Restart stops the broker cleanly if it is running, and starts it.
	Restart string
	// Alarm raises a memory or disk alarm, and ClearAlarm clears it.
	Alarm, ClearAlarm string
}

func (c Commands) controls() (controls target.Controls) {
	if c.Crash != "" {
		controls |= target.CanCrash
	}
	if c.Restart != "" {
		controls |= target.CanRestart
	}
	if c.Start != "" {
		controls |= target.CanRevive
	}
	if c.Alarm != "" && c.ClearAlarm != "" {
		controls |= target.CanAlarm
	}
	return controls
}

func (t *Target) crash() error {
	wasUp, err := t.takeDown("--crash-cmd", t.commands.Crash)
	// Killing a broker that is dead already may well fail, and does no harm.
	if err != nil && (wasUp || t.commands.Crash == "") {
		return err
	}
	if _, err := t.login(context.Background()); err != nil && t.commands.Restart != "" {
		if err := runCommand("--restart-cmd", t.commands.Restart); err != nil {
			return err
		}
	} else if err != nil && t.commands.Start != "" {
		return t.restart()
	}
	return t.awaitStart("--crash-cmd")
}

func (t *Target) restart() error {
	if t.commands.Restart == "" && t.commands.Start != "" {
		return t.startAgain()
	}
	if _, err := t.takeDown("--restart-cmd", t.commands.Restart); err != nil {
		return err
	}
	return t.awaitStart("--restart-cmd")
}

// startAgain tries for some seconds, since the system frees a killed broker's port and locks only after its memory.
func (t *Target) startAgain() (err error) {
	for _, pause := range [...]time.Duration{0, 250 * time.Millisecond, time.Second, 2 * time.Second, 4 * time.Second} {
		time.Sleep(pause)
		if err = t.start(); err == nil {
			err = t.awaitStart("--start-cmd")
		}
		if t.process.failure() == nil {
			break
		}
	}
	return err
}

func (t *Target) setAlarm(raised bool) error {
	if raised {
		return runCommand("--alarm-cmd", t.commands.Alarm)
	}
	return runCommand("--clear-alarm-cmd", t.commands.ClearAlarm)
}

// takeDown runs a command with a connection open as witness, since one that did nothing would pass every check of
// durability.
func (t *Target) takeDown(flag, command string) (wasUp bool, err error) {
	s := t.newSession(context.Background(), "")
	defer s.Close()
	c := client.New(s, new(history.History))
	witness, err := c.Connect("witness", client.Options{}, stopTimeout)
	wasUp = err == nil
	if err := runCommand(flag, command); err != nil || !wasUp {
		return wasUp, err
	}
	if c.WaitUntil(c.Now()+stopTimeout, func() bool { return witness.Err() != nil || len(witness.Unread()) > 0 }) != nil {
		return true, fmt.Errorf("%s succeeded, but the broker kept its connections, so it did not stop", flag)
	}
	return true, nil
}

func (t *Target) awaitStart(flag string) error {
	for giveUp := time.Now().Add(startTimeout); ; time.Sleep(pollInterval) {
		conn, err := t.login(context.Background())
		if err == nil {
			return nil
		}
		if err := t.startFailure(); err != nil && flag == "--start-cmd" {
			return err
		}
		if time.Now().After(giveUp) {
			return fmt.Errorf("the broker was not back %v after %s: %w", startTimeout, flag, t.endpoint.explain(conn, err))
		}
	}
}

// startFailure is nil unless the start command has returned with an error.
func (t *Target) startFailure() error {
	if err := t.process.failure(); err != nil {
		return fmt.Errorf("--start-cmd failed (%w): %s", err, cmp.Or(lastLine(t.log), "it printed nothing"))
	}
	return nil
}

// runCommand is not ended by Ctrl-C, which could leave a broker stopped or blocked. Its error names the flag and not
// the command, which may hold a password.
func runCommand(flag, command string) error {
	if command == "" {
		return target.ErrNoControl
	}
	// Not a pipe: a broker that the command starts inherits its output, and may keep that open for good.
	output, err := os.CreateTemp("", "conform-command-")
	if err != nil {
		return err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	shell := shellCommand(ctx, command)
	shell.Stdout, shell.Stderr = output, output
	switch err := shell.Run(); {
	case ctx.Err() != nil:
		return fmt.Errorf("%s did not return within %v; it must leave the broker running in the background", flag, commandTimeout)
	case err != nil:
		return fmt.Errorf("%s failed (%w): %s", flag, err, cmp.Or(lastLine(output), "it printed nothing"))
	}
	return nil
}

func lastLine(file *os.File) string {
	const longest = 300
	size, _ := file.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(0, size-longest), longest))
	trimmed := strings.TrimSpace(string(tail))
	return trimmed[strings.LastIndex(trimmed, "\n")+1:]
}
