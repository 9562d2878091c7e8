// Package scenarios lets a Go test replay scenario files, and holds the reference experiments.
//
// A scenario file is a program for the clients of one broker, in YAML. It is written by hand, saved from a failure of
// `conform run`, or captured by `conform tap`. An experiment is a commented scenario file that measures one well-known
// effect, such as that of prefetch on throughput.
//
// A replay in simulation gives the same result every time, and its waits cost no real time.
package scenarios

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/judge/defects"
	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/refbroker/explain"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/text"
)

//go:embed experiments/*.yaml
var experiments embed.FS

// Experiments lists the names of the reference experiments.
func Experiments() []string {
	// The pattern is valid, which is all that Glob can object to.
	names, _ := fs.Glob(experiments, "experiments/*.yaml")
	for i, name := range names {
		names[i] = strings.TrimSuffix(path.Base(name), ".yaml")
	}
	return names
}

// Experiment returns the scenario file of a reference experiment.
func Experiment(name string) ([]byte, error) {
	content, err := experiments.ReadFile("experiments/" + strings.ToLower(name) + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("there is no experiment %q%s", name, text.Suggest(name, Experiments()))
	}
	return content, nil
}

// Result is what a replay showed. Its texts are for people, and their wording may change.
type Result struct {
	// Failures has a line for each expectation or property that did not hold.
	Failures []string
	// Figures gives what each measure step found by its name, such as "100 msg/s".
	Figures map[string]string
	// Explanations say why messages were late or vanished. Only a simulation has them.
	Explanations []string
}

// Replay runs the content of a scenario file on the broker at a URL, or in simulation if the URL is empty. On a broker it
// touches only names under a prefix of its own, and deletes them. The variable CONFORM_PREFIX, if set, starts that prefix.
// With CONFORM_MANAGEMENT_URL, the file's policies are set on the broker.
// An error means that nothing could be judged.
func Replay(ctx context.Context, content []byte, url string) (*Result, error) {
	s, err := file.Parse("scenario", content)
	if err != nil {
		return nil, err
	}
	var options remote.Options
	if s.Profile != "" && url == "" {
		if options.Profile, err = profile.Named(s.Profile); err != nil {
			return nil, err
		}
	}
	env, err := runner.Connect(ctx, url, options)
	if err != nil {
		return nil, err
	}
	defer runner.Disconnect(env)
	if err := runner.Configure(&env, s); err != nil {
		return nil, err
	}
	env.KeepHistory = true
	outcome := runner.RunOne(ctx, env, func(ctx context.Context, env check.Env) check.Outcome { return family.Run(ctx, env, s) })
	if reason := outcome.Skipped + outcome.Inconclusive; ctx.Err() != nil {
		return nil, ctx.Err()
	} else if reason != "" {
		return nil, fmt.Errorf("the scenario was not judged: %s", text.Line(reason))
	}
	return newResult(outcome, env.Profile.Release), nil
}

func newResult(outcome check.Outcome, release profile.Release) *Result {
	result := &Result{Figures: map[string]string{}, Explanations: explain.History(outcome.History, simulated.Prefix, defects.Words(release))}
	for _, f := range outcome.Failures {
		line := f.Check + ": " + f.Message
		if f.Want != "" || f.Got != "" {
			line += fmt.Sprintf(" (want %s, got %s)", f.Want, f.Got)
		}
		result.Failures = append(result.Failures, text.Line(line))
	}
	for _, figure := range outcome.Figures {
		result.Figures[figure.Name] = figure.Value
	}
	return result
}
