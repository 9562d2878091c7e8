package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/refbroker/control"
	"github.com/conform/conform/internal/refbroker/explain"
	"github.com/conform/conform/internal/refbroker/management"
	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/text"
)

func init() { subcommands = append(subcommands, newServeCommand) }

type serveFlags struct {
	node                                            nodeFlags
	listen, control, management, clock, memoryLimit string
	controlHosts                                    []string
	certificate, key                                string
	profile                                         profileFlag
	latitude, trace                                 bool
	seed                                            uint64
	diskSync                                        time.Duration
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the reference broker on a TCP port",
		Long: `Run the reference broker on a TCP port, for tests in any language. It keeps all data in memory.

When ready it prints "listening URL" on standard output, and then "control URL" and "management URL" if those were
asked for. Ctrl-C stops it cleanly. RABBITMQ_DEFAULT_USER, _PASS and _VHOST replace guest and "/", as on RabbitMQ.`,
		Example: `  conform serve
  conform serve --trace 2>&1 | grep " why "
  conform serve --listen 127.0.0.1:0 --definitions definitions.json
  conform serve --management 15672 --config rabbitmq.conf
  conform serve --clock manual --control 127.0.0.1:15673    # then: curl -X POST '127.0.0.1:15673/clock/advance?by=1h'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.serve(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&f.listen, "listen", "127.0.0.1:5672", "accept clients at `ADDR`; port 0 picks a free one")
	addProfileFlag(cmd, &f.profile)
	f.node.add(cmd)
	flags.StringVar(&f.management, "management", "", "serve RabbitMQ's management HTTP API at `ADDR`")
	flags.StringVar(&f.clock, "clock", "real", "run TTLs on a clock of `MODE` real, or manual to move it through --control")
	flags.StringVar(&f.control, "control", "", "serve the HTTP control API at `ADDR`")
	flags.StringSliceVar(&f.controlHosts, "control-host", nil, "let the control and management APIs be called by each host `NAME,...`, besides localhost and IP addresses")
	flags.BoolVar(&f.trace, "trace", false, "print each command, and why messages are late, lost or delivered again, on standard error")
	flags.StringVar(&f.certificate, "tls-cert", "", "serve amqps with the certificate in the PEM `FILE`")
	flags.StringVar(&f.key, "tls-key", "", "read the certificate's key from the PEM `FILE`")
	flags.StringVar(&f.memoryLimit, "memory-limit", "2GiB", "block publishers while the messages held exceed `SIZE`")
	flags.DurationVar(&f.diskSync, "disk-sync", 0, "let the simulated disk take `D` to make a persistent message safe")
	flags.BoolVar(&f.latitude, "latitude", false, "draw each choice that RabbitMQ leaves open, such as how confirms are batched, from --seed")
	flags.Uint64Var(&f.seed, "seed", 1, "draw the choices of --latitude, and generated names, from the seed `N`")
	cmd.MarkFlagsRequiredTogether("tls-cert", "tls-key")
	_ = cmd.RegisterFlagCompletionFunc("clock", cobra.FixedCompletions(clockModes, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

var clockModes = []string{"real", "manual"}

func (f *serveFlags) config(cmd *cobra.Command) (server.Config, error) {
	clock := strings.ToLower(f.clock)
	limit, err := humanize.ParseBytes(f.memoryLimit)
	switch {
	case err != nil || limit == 0 || limit > math.MaxInt64:
		return server.Config{}, fmt.Errorf("--memory-limit %q is not a size such as 512MiB", f.memoryLimit)
	case !slices.Contains(clockModes, clock):
		return server.Config{}, fmt.Errorf("unknown --clock %q%s", f.clock, text.Suggest(clock, clockModes))
	case clock == "manual" && f.control == "":
		return server.Config{}, errors.New("--clock manual needs --control, through which the clock is moved")
	case f.diskSync < 0:
		return server.Config{}, errors.New("--disk-sync cannot be negative")
	}
	config, err := f.node.read(cmd, f.profile.or(profile.Default()))
	config.Latitude, config.Seed, config.ManualClock = f.latitude, f.seed, clock == "manual"
	config.MemoryLimit, config.DiskSync, config.Journal = int64(limit), f.diskSync, f.journal(cmd)
	config.OnError = func(err error) { cmd.PrintErrln("conform:", text.Block(err.Error())) }
	config.Warn = func(warning string) { cmd.PrintErrln("warning:", warning) }
	return config, err
}

// journal is nil if nothing could show it, since it costs time.
func (f *serveFlags) journal(cmd *cobra.Command) *explain.Journal {
	words := defects.Words(f.profile.or(profile.Default()).Release)
	switch {
	case f.trace:
		return explain.NewJournal(words, func(line string) { cmd.PrintErrln(line) })
	case f.control != "":
		return explain.NewJournal(words, nil)
	}
	return nil
}

func (f *serveFlags) serve(cmd *cobra.Command) error {
	config, err := f.config(cmd)
	if err != nil {
		return err
	}
	broker, err := server.New(config)
	if err != nil {
		return fmt.Errorf("%s: %w", f.node.definitions, err)
	}
	defer broker.Close()
	listener, scheme, err := f.listenForAMQP()
	if err != nil {
		return err
	}
	defer listener.Close()

	login := firstLogin(config)
	if config.Logins.Password != topology.DefaultLogins().Password {
		// Standard output ends up in logs.
		login = nil
	}
	ready := "listening " + brokerURL(scheme, login, listener, config.Logins.Vhost) + "\n"
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	hosts := append(f.controlHosts, hostOf(f.control), hostOf(f.management))
	for _, api := range []struct {
		name, address, risk string
		handler             http.Handler
	}{
		{"control", f.control, "has no login", control.Handler(broker, hosts)},
		{"management", f.management, "has no TLS", &management.API{Broker: broker, AMQP: listener.Addr(), TLS: scheme == "amqps", Hosts: hosts}},
	} {
		if api.address == "" {
			continue
		}
		port, err := listen("--"+api.name, api.address)
		if err != nil {
			return err
		}
		ready += api.name + " http://" + dialAddress(port) + "\n"
		if !isLoopback(port) {
			cmd.PrintErrf("warning: the %s API %s, and other machines can reach it\n", api.name, api.risk)
		}
		group.Go(func() error { return serveHTTP(ctx, port, api.handler) })
	}
	cmd.PrintErrf("The reference broker behaves as %s. It keeps all data in memory, and loses it on exit.\n", config.Profile.Name)
	_, _ = fmt.Fprint(cmd.OutOrStdout(), ready)
	if f.trace {
		defer spoolOutput(cmd)()
	}
	group.Go(func() error {
		if <-ctx.Done(); f.trace {
			config.Journal.PrintOngoing(broker.Time().Elapsed)
		}
		broker.Close()
		return nil
	})
	group.Go(func() error { return broker.Serve(listener) })
	return group.Wait()
}

func (f *serveFlags) listenForAMQP() (listener net.Listener, scheme string, err error) {
	if f.certificate == "" {
		listener, err = listen("--listen", f.listen)
		return listener, "amqp", err
	}
	certificate, err := tls.LoadX509KeyPair(f.certificate, f.key)
	if err != nil {
		return nil, "", fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	if listener, err = listen("--listen", f.listen); err != nil {
		return nil, "", err
	}
	return tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}}), "amqps", nil
}
