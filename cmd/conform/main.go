// Conform is a deterministic simulator and conformance suite for AMQP 0-9-1 as RabbitMQ speaks it.
//
// Run "conform --help" for the subcommands.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/text"
)

// The exit codes of every subcommand.
const (
	exitHeld      = 0
	exitFailed    = 1
	exitNoVerdict = 2
)

// errFailed ends a subcommand with exitFailed, once it has reported what failed. Any other error is printed and ends
// it with exitNoVerdict.
var errFailed = errors.New("something failed")

// subcommands is filled by the init function of each subcommand's file.
var subcommands []func() *cobra.Command

func main() { os.Exit(execute(interruptible(), os.Args[1:], os.Stdout, os.Stderr)) }

// interruptible gives a context that the first signal cancels, which asks the subcommand to clean up. A second Ctrl-C
// or SIGTERM then kills the process as usual.
func interruptible() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	// Under nohup, a closed terminal must change nothing.
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		<-signals
		// A terminal that closes may hang up twice, and ends whatever reads our output.
		signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
		signal.Stop(signals)
		cancel()
	}()
	return ctx
}

// execute runs one command line and returns its exit code. Cancelling ctx is Ctrl-C.
func execute(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	switch {
	case err == nil:
		return exitHeld
	case errors.Is(err, errFailed):
		return exitFailed
	}
	// Cobra indents its suggestions with tabs.
	message := strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n\t", "\n  ")
	_, _ = fmt.Fprintln(stderr, "conform:", text.Block(withoutPasswords(message, args)))
	return exitNoVerdict
}

var passwordInURL = regexp.MustCompile(`^(?:[^/]*//)?[^:/@]*(:.+@)`)

// withoutPasswords is for errors that quote an argument, which may be a URL in the wrong place.
func withoutPasswords(message string, args []string) string {
	for _, arg := range args {
		if match := passwordInURL.FindStringSubmatch(arg); match != nil {
			quoted := strconv.Quote(match[1])
			message = strings.NewReplacer(match[1], ":***@", quoted[1:len(quoted)-1], ":***@").Replace(message)
		}
	}
	return message
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "conform",
		Short: "Simulate and verify AMQP 0-9-1 brokers and clients",
		Long: `Conform is a deterministic simulator and conformance suite for AMQP 0-9-1 as RabbitMQ speaks it.

Exit codes:
  0  everything held
  1  something failed
  2  no verdict: a usage error, a run that could not be made, or one that judged too little`,
		Example: `  conform run                                            # the simulated reference broker
  conform run --url amqp://guest:guest@localhost:5672/   # your broker
  conform replay conform-out/failures/NAME.yaml          # one failure again
  conform explore -- npm test                            # your service, under faults
  conform gate --driver pika                             # a client library`,
		Version:       simulated.BuildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate("conform {{.Version}}\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	for _, constructor := range subcommands {
		root.AddCommand(constructor())
	}
	return root
}
