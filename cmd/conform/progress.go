package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/text"
)

const (
	barInterval  = 100 * time.Millisecond
	lineInterval = 10 * time.Second
)

// progressDisplay observes a run. It draws on a timer of its own, so that counting a case costs next to nothing.
type progressDisplay struct {
	failuresTold int

	out          io.Writer
	duration     time.Duration
	total        int
	done, failed atomic.Int64
	stop         chan struct{}
	drawer       sync.WaitGroup

	mu      sync.Mutex
	started time.Time
	// bar is nil unless out is a terminal.
	bar *progressbar.ProgressBar
}

// newProgressDisplay returns a display for a run, which lasts for the duration if that is not 0.
func newProgressDisplay(out io.Writer, duration time.Duration) *progressDisplay {
	return &progressDisplay{out: out, duration: duration, stop: make(chan struct{})}
}

// Start begins to draw.
func (d *progressDisplay) Start(cases int) {
	d.total, d.started = cases, time.Now()
	interval := lineInterval
	if file, ok := d.out.(*os.File); ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb" && os.Getenv("CI") == "" {
		interval = barInterval
		d.bar = progressbar.NewOptions(100, progressbar.OptionSetWriter(d.out), progressbar.OptionSetWidth(24),
			progressbar.OptionSetPredictTime(false), progressbar.OptionShowDescriptionAtLineEnd(), progressbar.OptionSetElapsedTime(false))
	}
	d.drawer.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				d.draw()
			case <-d.stop:
				return
			}
		}
	})
}

// CaseDone counts a case.
func (d *progressDisplay) CaseDone(failed bool) {
	d.done.Add(1)
	if failed {
		d.failed.Add(1)
	}
}

// News prints a line above the bar.
func (d *progressDisplay) News(line string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// Hundreds of failures would bury the other news, and the report has them all.
	const mostFailures = 10
	if strings.HasPrefix(line, runner.NewsOfFailure) {
		switch d.failuresTold++; {
		case d.failuresTold == mostFailures+1:
			line = "further failures are left for the report"
		case d.failuresTold > mostFailures:
			return
		}
	}
	d.clear()
	_, _ = fmt.Fprintln(d.out, text.Line(line))
}

// Stop removes the bar.
func (d *progressDisplay) Stop() {
	close(d.stop)
	d.drawer.Wait()
	d.clear()
}

func (d *progressDisplay) clear() {
	if d.bar != nil {
		_ = d.bar.Clear()
	}
}

func (d *progressDisplay) draw() {
	d.mu.Lock()
	defer d.mu.Unlock()
	done, elapsed := d.done.Load(), time.Since(d.started)
	status := fmt.Sprintf("%d of %d cases, %v", done, d.total, elapsed.Truncate(time.Second))
	share := float64(done) / float64(max(d.total, 1))
	if d.duration > 0 {
		status = fmt.Sprintf("%d cases, %v of %v", done, elapsed.Truncate(time.Second), d.duration)
		share = elapsed.Seconds() / d.duration.Seconds()
	}
	if failed := d.failed.Load(); failed > 0 {
		status += fmt.Sprintf(", %d failed", failed)
	}
	if d.bar == nil {
		_, _ = fmt.Fprintln(d.out, status)
		return
	}
	d.bar.Describe(status)
	// A bar that reaches its end draws no more, though shrinking may be still to come.
	_ = d.bar.Set(min(int(share*100), 99))
}
