package runner

import (
	"context"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/target/simulated"
	"github.com/conform/conform/internal/target/survey"
)

// Connect returns an environment with every feature. Its target is the broker at the URL, which it logs in to once,
// or the simulated reference broker if the URL is empty.
func Connect(ctx context.Context, url string, options remote.Options) (check.Env, error) {
	env := check.Env{Profile: options.Profile, Level: feature.LevelRabbitMQ, Features: feature.Available(feature.LevelRabbitMQ, 0)}
	if url != "" {
		broker, err := remote.Connect(ctx, url, options)
		if err != nil {
			return check.Env{}, err
		}
		env.Target, env.Profile = broker, broker.Info().Profile
		if env.Survey, err = survey.Take(ctx, broker); err != nil {
			return check.Env{}, err
		}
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
