package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/target/survey"
)

// Broker is a real broker that has been surveyed, as a target.
type Broker struct {
	*survey.Survey
	Remote *remote.Target
	// diedAfter is the request of the survey after which the broker went down, if it did.
	diedAfter string
}

// Connect returns an environment with every feature. Its target is the [Broker] at the URL, or the simulated reference
// broker if the URL is empty. The caller must call [Disconnect].
func Connect(ctx context.Context, url string, options remote.Options) (check.Env, error) {
	env := check.Env{Profile: options.Profile, Level: feature.LevelRabbitMQ, Features: feature.Available(feature.LevelRabbitMQ, 0)}
	if url != "" {
		broker, err := connectBroker(ctx, url, options)
		if err != nil {
			return check.Env{}, err
		}
		env.Target, env.Profile = broker, broker.Info().Profile
	}
	if env.Profile.Name == "" {
		env.Profile = profile.Default()
	}
	env.Reference = simulated.New(simulated.Options{Profile: env.Profile})
	if env.Target == nil {
		env.Target = env.Reference
	}
	return env, nil
}

// Configure gives the reference broker and the checks the settings that a scenario carries. A real broker is taken to
// have them.
func Configure(env *check.Env, s *scenario.Scenario) (err error) {
	if len(s.Config) == 0 {
		return nil
	}
	if env.Profile, err = s.Configure(env.Profile); err != nil {
		return err
	}
	configured := simulated.New(simulated.Options{Profile: env.Profile})
	if broker, isReal := env.Target.(*Broker); isReal {
		broker.Expect(env.Profile)
	} else {
		env.Target = configured
	}
	env.Reference = configured
	return nil
}

func connectBroker(ctx context.Context, url string, options remote.Options) (*Broker, error) {
	reached, err := remote.Connect(ctx, url, options)
	if err != nil {
		return nil, err
	}
	asked := survey.Options{KeepProfile: options.Profile.Name != ""}
	diedAfter := ""
	bringBack := func(lost *survey.Lost) error {
		if !reached.Down() {
			return nil
		}
		notes := len(reached.Notes())
		err := reached.ExamineLogin(ctx, lost.Request)
		// A death that the login explains is noted, and has a case of its own.
		if len(reached.Notes()) == notes {
			diedAfter = cmp.Or(lost.Request, "the login")
		}
		return err
	}
	surveyed, err := survey.Take(ctx, reached, asked)
	if lost, ok := errors.AsType[*survey.Lost](err); ok {
		if err = bringBack(lost); err == nil {
			surveyed, err = survey.Take(ctx, reached, asked)
		}
	}
	if lost, ok := errors.AsType[*survey.Lost](err); ok {
		// The cases will show what such a broker cannot take, each by a rule of its own.
		surveyed, err = survey.None(reached), bringBack(lost)
	}
	if err != nil {
		reached.Close()
		return nil, err
	}
	return &Broker{surveyed, reached, diedAfter}, nil
}

// Disconnect deletes what [Connect] keeps on a real broker, and ends the broker if it was started for the run.
// It gives a line for each kind of thing that had to be left there.
func Disconnect(env check.Env) (left []string) {
	if broker, ok := env.Target.(*Broker); ok {
		if names := broker.Close(); names != "" {
			left = append(left, "of what the survey made, "+names)
		}
		if names := broker.Remote.ClearPolicies(); len(names) > 0 {
			left = append(left, fmt.Sprintf("the policies %q may be left, since the management API did not delete them", names))
		}
		broker.Remote.Close()
	}
	return left
}

// notes say what was found out about the broker.
func (b *Broker) notes() []string {
	const noticeable = 20 * time.Millisecond
	var notes []string
	if roundTrip := b.Info().RoundTrip; roundTrip >= noticeable {
		notes = append(notes, fmt.Sprintf("a round trip to the broker takes %v, and the times in the cases were fitted to that", roundTrip.Round(time.Millisecond)))
	}
	return append(append(notes, b.Remote.Notes()...), b.Notes()...)
}
