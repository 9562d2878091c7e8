package main

import (
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/text"
)

// spoolOutput keeps a command that carries traffic from ever waiting for its output to be read. The function that it
// returns writes what is left, if somebody reads it.
func spoolOutput(cmd *cobra.Command) (finish func()) {
	// In "conform tap | grep", Ctrl-C ends grep too, and writing to its pipe must not end conform.
	signal.Ignore(syscall.SIGPIPE)
	out, errs := text.NewSpool(cmd.OutOrStdout()), text.NewSpool(cmd.ErrOrStderr())
	cmd.SetOut(out)
	cmd.SetErr(errs)
	return func() {
		errs.Close()
		out.Close()
		cmd.SetOut(nil)
		cmd.SetErr(nil)
	}
}
