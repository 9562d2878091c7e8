package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/amqp/rabbitconf"
	"github.com/conform/conform/internal/refbroker/server"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/text"
)

// nodeFlags say how a served broker is set up.
type nodeFlags struct {
	definitions, config string
	plugins             []string
}

func (f *nodeFlags) add(cmd *cobra.Command) {
	addDefinitionsFlag(cmd, &f.definitions, "start the reference broker with the RabbitMQ definitions export in `FILE`")
	cmd.Flags().StringVar(&f.config, "config", "", "give the reference broker the settings of the rabbitmq.conf in `FILE`")
	_ = cmd.MarkFlagFilename("config", "conf")
	addPluginsFlag(cmd, &f.plugins)
}

// read reads both files and the RABBITMQ_DEFAULT_* variables, and prints whatever in them is not honoured.
func (f *nodeFlags) read(cmd *cobra.Command, p profile.Profile) (server.Config, error) {
	settings, err := rabbitconf.Read(f.config)
	if err != nil {
		return server.Config{}, err
	}
	variables := rabbitconf.Environment()
	node, err := rabbitconf.Apply(p, append(settings, variables...))
	if err != nil {
		return server.Config{}, err
	}
	for _, warning := range node.Warnings {
		cmd.PrintErrln("warning:", warning)
	}
	for _, variable := range variables {
		cmd.PrintErrf("note: %s comes from %s\n", variable.Key, variable.Source)
	}
	defined, err := readDefinitions(cmd, f.definitions)
	err = cmp.Or(err, defined.Enable(f.plugins...))
	return server.Config{Profile: node.Profile, Logins: &node.Logins, Topology: defined}, err
}

// addToScenario gives a scenario the file's settings in place of its own, so that a saved failure carries them.
func (f *nodeFlags) addToScenario(cmd *cobra.Command, s *scenario.Scenario) error {
	settings, err := rabbitconf.Read(f.config)
	if err != nil {
		return err
	}
	node, err := rabbitconf.Apply(profile.Default(), settings)
	if err != nil {
		return err
	}
	for _, setting := range settings {
		if value, isRule := node.Rules.Get(setting.Key); isRule {
			s.Config = s.Config.With(setting.Key, value)
		} else {
			cmd.PrintErrln("warning:", text.Line(fmt.Sprintf("%s: %.100s has no effect on a scenario", setting.Source, setting.Key)))
		}
	}
	return nil
}

// firstLogin is that of the user that the broker starts with, or nil if the definitions give it another password.
func firstLogin(config server.Config) *url.Userinfo {
	logins := config.Logins
	for _, user := range config.Topology.Access.Users {
		if user.Name == logins.User && !user.CheckPassword(logins.Password) {
			return nil
		}
	}
	return url.UserPassword(logins.User, logins.Password)
}

// brokerURL names the vhost only if it is not "/", since clients disagree on what a bare slash means.
func brokerURL(scheme string, login *url.Userinfo, listener net.Listener, vhost string) string {
	address := url.URL{Scheme: scheme, User: login, Host: dialAddress(listener)}
	if vhost == "/" {
		return address.String()
	}
	return address.String() + "/" + url.PathEscape(vhost)
}

func newHTTPServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadTimeout: 30 * time.Second, IdleTimeout: time.Hour}
}

// serveHTTP serves until ctx ends.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	api := newHTTPServer(handler)
	context.AfterFunc(ctx, func() { _ = api.Close() })
	if err := api.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// hostOf gives the host in an address that [listen] has accepted.
func hostOf(address string) string {
	host, _, _ := net.SplitHostPort(address)
	return host
}
