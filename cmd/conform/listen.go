package main

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/topology"
	"github.com/conform/conform/internal/refbroker/definitions"
)

// listen binds loopback unless the address names a host, so "5672" and ":5672" stay on this machine.
func listen(flag, address string) (net.Listener, error) {
	hostPort := strings.TrimSpace(address)
	if _, err := strconv.Atoi(hostPort); err == nil {
		hostPort = ":" + hostPort
	}
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil {
		return nil, fmt.Errorf("%s takes HOST:PORT or PORT, such as 127.0.0.1:5672", flag)
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

// dialAddress is where a client on this machine reaches the listener.
func dialAddress(listener net.Listener) string {
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return address.String()
}

func isLoopback(listener net.Listener) bool { return listener.Addr().(*net.TCPAddr).IP.IsLoopback() }

func addDefinitionsFlag(cmd *cobra.Command, path *string, usage string) {
	cmd.Flags().StringVar(path, "definitions", "", usage)
	_ = cmd.MarkFlagFilename("definitions", "json")
}

func addPluginsFlag(cmd *cobra.Command, names *[]string) {
	cmd.Flags().StringSliceVar(names, "plugins", nil, "enable each exchange type `NAME,...`: "+strings.Join(topology.PluginTypes, ", "))
	_ = cmd.RegisterFlagCompletionFunc("plugins", cobra.FixedCompletions(topology.PluginTypes, cobra.ShellCompDirectiveNoFileComp))
}

// readDefinitions reads the file, if one was given, and prints whatever in it is not honoured.
func readDefinitions(cmd *cobra.Command, path string) (topology.Topology, error) {
	defined, err := definitions.Read(path)
	warnings := defined.Warnings
	if flag := cmd.Flag("profile"); flag != nil {
		warnings = defined.WarningsFor(flag.Value.(*profileFlag).or(profile.Default()))
	}
	for _, warning := range warnings {
		cmd.PrintErrln("warning:", warning)
	}
	return defined.Topology, err
}
