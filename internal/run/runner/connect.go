package runner

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/target/survey"
)

// Broker is a real broker that has been surveyed, as a target.
type Broker struct {
	*survey.Survey
	Remote *remote.Target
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

func connectBroker(ctx context.Context, url string, options remote.Options) (*Broker, error) {
	reached, err := remote.Connect(ctx, url, options)
	if err != nil {
		return nil, err
	}
	asked := survey.Options{KeepProfile: options.Profile.Name != ""}
	surveyed, err := survey.Take(ctx, reached, asked)
	if lost, ok := errors.AsType[*survey.Lost](err); ok {
		if err = nil; reached.Down() {
			err = reached.ExamineLogin(ctx, lost.Request)
		}
		if err == nil {
			surveyed, err = survey.Take(ctx, reached, asked)
		}
	}
	if _, lost := errors.AsType[*survey.Lost](err); lost {
		// The cases will show what such a broker cannot take, each by a rule of its own.
		if surveyed, err = survey.None(reached), nil; reached.Down() {
			err = reached.ExamineLogin(ctx, "the first requests")
		}
	}
	if err != nil {
		reached.Close()
		return nil, err
	}
	return &Broker{surveyed, reached}, nil
}

// Disconnect deletes what [Connect] keeps on a real broker, and ends the broker if it was started for the run.
// It names what the survey had to leave there, or gives "".
func Disconnect(env check.Env) (left string) {
	if broker, ok := env.Target.(*Broker); ok {
		left = broker.Close()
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
