package remote

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"time"
)

// endTimeout is how long a broker has to end by itself before it is killed.
const endTimeout = 10 * time.Second

// markVariable is in the environment of all that descends from the start command.
const markVariable = "CONFORM_STARTED"

// process is one run of the start command, which may be the broker itself or leave it running in the background.
type process struct {
	group *group
	mark  string
	// exited is closed once the command has returned, with err set if it failed.
	exited chan struct{}
	err    error
}

func startProcess(command string, log *os.File) (*process, error) {
	p := &process{mark: markVariable + "=" + rand.Text(), exited: make(chan struct{})}
	var err error
	if p.group, err = startGroup(command, append(os.Environ(), p.mark), log); err != nil {
		return nil, fmt.Errorf("--start-cmd: %w", err)
	}
	go func() {
		p.err = p.group.shell.Wait()
		close(p.exited)
	}()
	return p, nil
}

func (p *process) returned() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// failure is nil unless the command has returned with an error.
func (p *process) failure() error {
	if p == nil || !p.returned() {
		return nil
	}
	return p.err
}

// end asks the broker to stop, and kills it once the patience is over. Listening says whether its port is still open.
func (p *process) end(patience time.Duration, listening func() bool) {
	var strays []*os.Process
	await := func(patience time.Duration) {
		for giveUp := time.Now().Add(patience); time.Now().Before(giveUp) && (!p.returned() || p.group.lives(p.mark, strays)); {
			time.Sleep(pollInterval)
		}
	}
	p.group.ask(nil)
	await(patience)
	// A script may have put the broker in a session of its own, out of the group's reach.
	if listening() {
		strays = marked(p.mark)
		p.group.ask(strays)
		await(patience)
	}
	for _, stray := range strays {
		_ = stray.Kill()
	}
	p.group.kill()
	await(stopTimeout)
}

// start runs the start command, after ending what an earlier run of it left.
func (t *Target) start() (err error) {
	if t.log == nil {
		if t.log, err = openLog(t.logPath); err != nil {
			return fmt.Errorf("--start-cmd: %w", err)
		}
	}
	if t.process != nil {
		// A hung broker may never finish a clean stop.
		t.process.end(0, t.listening)
		t.process = nil
		_, _ = fmt.Fprintf(t.log, "--- conform starts the broker again at %s\n", time.Now().Format(time.TimeOnly))
	}
	t.logStart, _ = t.log.Seek(0, io.SeekEnd)
	t.process, err = startProcess(t.commands.Start, t.log)
	return err
}

func openLog(path string) (*os.File, error) {
	return os.OpenFile(cmp.Or(path, os.DevNull), os.O_RDWR|os.O_CREATE|os.O_TRUNC|os.O_APPEND, 0o666)
}

// Close ends a broker that the start command started.
func (t *Target) Close() {
	if t.process != nil {
		t.process.end(endTimeout, t.listening)
		t.process = nil
	}
	if t.log != nil {
		_ = t.log.Close()
	}
}

var colours = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// lastWords begin a runtime's report of a crash, whose first lines say the most.
var lastWords = regexp.MustCompile(`(?m)^(panic: |fatal error: |Unhandled exception|Invalid memory access|Traceback |Exception in thread |thread '.*panicked )`)

// Output is the most telling of what the broker has printed since the start command last ran, and how it ended. It is
// empty if that command did not start it.
func (t *Target) Output() string {
	const searched, mostLines, longestLine = 1 << 20, 12, 200
	if t.process == nil {
		return ""
	}
	ending := "It printed"
	select {
	case <-t.process.exited:
		if t.process.err != nil {
			ending = fmt.Sprintf("It ended (%v) and had printed", t.process.err)
		}
	case <-time.After(4 * pollInterval):
	}
	size, _ := t.log.Seek(0, io.SeekEnd)
	from := max(t.logStart, size-searched)
	tail, _ := io.ReadAll(io.NewSectionReader(t.log, from, size-from))
	printed := strings.TrimSpace(colours.ReplaceAllString(string(tail), ""))
	if printed == "" {
		return ending + " nothing."
	}
	lines := strings.Split(printed, "\n")
	lines = lines[max(0, len(lines)-mostLines):]
	if at := lastWords.FindStringIndex(printed); at != nil {
		lines = strings.Split(printed[at[0]:], "\n")
	}
	excerpt := ending + " (all of it is in " + t.logPath + "):"
	for _, line := range lines[:min(len(lines), mostLines)] {
		if line = strings.TrimSpace(line); line != "" {
			excerpt += fmt.Sprintf("\n  %.*s", longestLine, line)
		}
	}
	return excerpt
}
