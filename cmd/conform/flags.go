package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
)

// A flag that several subcommands have is added by one function here, so that it reads alike in all of them.

const urlVariable = "CONFORM_URL"

func addOutFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "out", "conform-out", "write the reports into `DIR`")
	_ = cmd.MarkFlagDirname("out")
}

func addKnownFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "known", "", "excuse the failures that `FILE` lists")
}

func addKnownDefectsFlag(cmd *cobra.Command, excuse *bool) {
	cmd.Flags().BoolVar(excuse, "known-defects", false, "excuse the failures that a known defect of the broker's release explains")
}

func addSkipFlag(cmd *cobra.Command, patterns *[]string) {
	cmd.Flags().StringSliceVar(patterns, "skip", nil, "leave out the ids that match each `PATTERN,...`")
	_ = cmd.RegisterFlagCompletionFunc("skip", cmd.ValidArgsFunction)
}

func addURLFlag(cmd *cobra.Command, url *string) {
	cmd.Flags().StringVar(url, "url", "", "the broker's `URL`: amqp[s]://USER:PASSWORD@HOST:PORT/VHOST (default $"+urlVariable+")")
	_ = cmd.RegisterFlagCompletionFunc("url", cobra.NoFileCompletions)
}

// resolveURL gives the value of --url, or else of the variable. It is empty if neither is set.
func resolveURL(cmd *cobra.Command, flag string) (string, error) {
	if !cmd.Flags().Changed("url") {
		return strings.TrimSpace(os.Getenv(urlVariable)), nil
	}
	// An unset shell variable must not turn a run on someone's broker into a green run on the simulator.
	if strings.TrimSpace(flag) == "" {
		return "", errors.New("--url is empty; give a URL, or leave the flag out")
	}
	return flag, nil
}

// profileFlag is the value of --profile.
type profileFlag struct {
	profile profile.Profile
	given   bool
}

func addProfileFlag(cmd *cobra.Command, flag *profileFlag) {
	var names []string
	for _, p := range profile.All() {
		names = append(names, p.Name)
	}
	fallback := profile.Default().Name
	if cmd.Flags().Lookup("url") != nil {
		fallback = "the nearest to a RabbitMQ at --url, else " + fallback
	}
	cmd.Flags().Var(flag, "profile", fmt.Sprintf("follow the version `P`: %s (default %s)", strings.Join(names, ", "), fallback))
	_ = cmd.RegisterFlagCompletionFunc("profile", cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp))
}

func (f *profileFlag) Set(name string) (err error) {
	f.profile, err = profile.Named(name)
	f.given = err == nil
	return err
}

func (f *profileFlag) String() string { return f.profile.Name }
func (f *profileFlag) Type() string   { return "profile" }

func (f *profileFlag) or(fallback profile.Profile) profile.Profile {
	if f.given {
		return f.profile
	}
	return fallback
}

// scopeFlags say which rules a broker is held to.
type scopeFlags struct {
	level   string
	without []string
}

func (f *scopeFlags) add(cmd *cobra.Command) {
	var levels []string
	for _, level := range feature.Levels() {
		levels = append(levels, string(level))
	}
	cmd.Flags().StringVar(&f.level, "level", string(feature.LevelRabbitMQ),
		"judge by `LEVEL`: spec for AMQP 0-9-1 alone, documented to add what RabbitMQ's documentation promises, or rabbitmq")
	cmd.Flags().StringSliceVar(&f.without, "without", nil, "leave out each `FEATURE,...` that the broker lacks, such as quorum,tx")
	_ = cmd.RegisterFlagCompletionFunc("level", cobra.FixedCompletions(levels, cobra.ShellCompDirectiveNoFileComp))
	_ = cmd.RegisterFlagCompletionFunc("without", cobra.FixedCompletions(feature.Names(), cobra.ShellCompDirectiveNoFileComp))
}

func (f *scopeFlags) parse() (feature.Level, feature.Set, error) {
	level, err := feature.ParseLevel(f.level)
	if err != nil {
		return "", 0, err
	}
	without, err := feature.Parse(f.without)
	return level, without, err
}
