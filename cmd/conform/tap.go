package main

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/tap"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/text"
	"github.com/conform/conform/reports"
)

func init() { subcommands = append(subcommands, newTapCommand) }

const captureFile = "capture.yaml"

type tapFlags struct {
	listen, url, definitions, out string
	noBodies, quiet               bool
}

func newTapCommand() *cobra.Command {
	var f tapFlags
	cmd := &cobra.Command{
		Use:   "tap --url URL",
		Short: "Show and capture the traffic between clients and a broker",
		Long: `Proxy clients to a broker, print each command with its time, and on Ctrl-C save the traffic as a scenario file
with the broker's answers as expectations. Clients log in with their own credentials, which are never stored.

When ready it prints "listening URL" on standard output.`,
		Example: `  conform tap --listen 127.0.0.1:5673 --url amqp://localhost:5672
  conform tap --listen 5673 --url amqps://broker.example --definitions definitions.json --no-bodies
  conform replay conform-out/capture.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.tap(cmd) },
	}
	cmd.Flags().StringVar(&f.listen, "listen", "127.0.0.1:5673", "accept clients at `ADDR`; port 0 picks a free one")
	addURLFlag(cmd, &f.url)
	addDefinitionsFlag(cmd, &f.definitions, "take what existed before the capture from the RabbitMQ definitions export in `FILE`")
	addOutFlag(cmd, &f.out)
	cmd.Flags().BoolVar(&f.noBodies, "no-bodies", false, "neither print nor store bodies; labels of the same size stand in for them")
	cmd.Flags().BoolVar(&f.quiet, "quiet", false, "do not print the commands")
	return cmd
}

func (f *tapFlags) tap(cmd *cobra.Command) error {
	defined, err := readDefinitions(cmd, f.definitions)
	if err != nil {
		return err
	}
	broker, err := f.reachBroker(cmd)
	if err != nil {
		return err
	}
	// A folder that cannot be written must not cost a capture.
	if _, _, err := (&runFlags{out: f.out}).prepare(); err != nil {
		return err
	}
	listener, err := listen("--listen", f.listen)
	if err != nil {
		return err
	}
	defer spoolOutput(cmd)()
	recorder := &tap.Recorder{OmitBodies: f.noBodies, OnFull: func() {
		cmd.PrintErrln("warning: the capture is full; traffic goes on, and is no longer stored")
	}}
	if !f.quiet {
		recorder.Out = cmd.OutOrStdout()
	}
	announceTap(cmd, listener, broker)
	started := time.Now()
	proxyErr := (&tap.Proxy{Dial: broker.Dial, Recorder: recorder}).Serve(cmd.Context(), listener)
	run := &result.Run{
		Conform: simulated.BuildVersion(), Command: cmd.Name(), Started: started, WallSeconds: time.Since(started).Seconds(),
		Target: result.Target{Address: broker.String()},
	}
	return errors.Join(f.save(cmd, recorder.Capture(), defined, run), proxyErr)
}

func (f *tapFlags) reachBroker(cmd *cobra.Command) (broker remote.Endpoint, err error) {
	raw, err := resolveURL(cmd, f.url)
	if err != nil {
		return broker, err
	} else if raw == "" {
		return broker, fmt.Errorf("tap needs the broker's URL in --url or $%s", urlVariable)
	}
	if broker, err = remote.Parse(raw); err != nil {
		return broker, err
	}
	socket, err := broker.Dial(cmd.Context())
	if err != nil {
		return broker, fmt.Errorf("cannot reach %s: %s", broker, text.Line(err.Error()))
	}
	_ = socket.Close()
	return broker, nil
}

func announceTap(cmd *cobra.Command, listener net.Listener, broker remote.Endpoint) {
	if !isLoopback(listener) {
		cmd.PrintErrln("warning: other machines can reach the tap in plain text, and the broker will take them for this one")
	}
	address := dialAddress(listener)
	if broker.Login.Vhost != "/" {
		address += "/" + url.PathEscape(broker.Login.Vhost)
	}
	cmd.PrintErrf("Passing clients on to %s. Ctrl-C saves the capture.\n", broker.Address)
	_, _ = fmt.Fprintln(cmd.OutOrStdout(), "listening amqp://"+address)
}

func (f *tapFlags) save(cmd *cobra.Command, capture *tap.Capture, defined topology.Topology, run *result.Run) error {
	script, path := tap.NewScript(capture, defined), filepath.Join(f.out, captureFile)
	if script.Empty() {
		cmd.PrintErrln("No client opened a connection, so nothing was saved.")
		return nil
	}
	// Settling can take seconds, and a second Ctrl-C must not lose the capture.
	if err := writeScript(path, script); err != nil {
		return err
	}
	difference := script.Settle()
	if err := writeScript(path, script); err != nil {
		return err
	}
	outcome := "in simulation the capture replays with the same outcome"
	if difference != "" {
		outcome = "in simulation the capture differs: " + text.Line(difference)
	}
	run.Notes = append(script.Notes, outcome)
	run.Target.Product, run.Target.Version, run.Target.Profile = script.Product, script.Version, script.Profile.Name
	run.Results = []result.Result{{
		ID: "tap", Cases: 1, Frames: capture.History.Frames, WallSeconds: run.WallSeconds,
		Timeline: result.NewTimeline(&capture.History, -1, result.Whole),
	}}
	result.Settle(run)
	for _, note := range run.Notes {
		cmd.PrintErrln("note:", note)
	}
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), "capture %s\nreplay conform replay %s\n", text.Line(path), text.Line(shellescape.Quote(path)))
	if err := reports.Write(f.out, run); err != nil {
		return err
	}
	_, _ = fmt.Fprintln(cmd.OutOrStdout(), "report", text.Line(filepath.Join(f.out, "index.html")))
	return nil
}

func writeScript(path string, script *tap.Script) error {
	data, err := script.File()
	if err != nil {
		return err
	}
	return text.WriteFile(path, data)
}
