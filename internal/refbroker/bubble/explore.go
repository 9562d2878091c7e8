package bubble

import (
	"math/rand/v2"
	"time"

	"github.com/conform/conform/internal/target/fault"
)

// Space is what a seed may vary.
type Space struct {
	// Actions are those that faults are drawn from, and Frames is how many a run without them has.
	Actions []fault.Action
	Frames  int
	// FixedNetwork and FixedDisk keep what the config says.
	FixedNetwork, FixedDisk bool
}

// Draw returns the config with latitude on and a network and a disk from the seed, and up to three more faults.
func (s Space) Draw(config Config, seed uint64) (_ Config, faults []fault.Spec) {
	const mostFaults = 3
	random := rand.New(rand.NewPCG(seed, 0))
	config.Broker.Seed, config.Broker.Latitude = seed, true
	latency, jitter, disk := spread(random, 100*time.Microsecond, 9), random.IntN(3), spread(random, 100*time.Microsecond, 9)
	config.Shape.Split = max(config.Shape.Split, float64(random.IntN(2))/2)
	if !s.FixedNetwork {
		config.Shape.Latency, config.Shape.Jitter = latency, latency*time.Duration(jitter)
	}
	if !s.FixedDisk {
		config.Broker.DiskSync = disk
	}
	if len(s.Actions) > 0 && s.Frames > 0 {
		for range random.IntN(mostFaults + 1) {
			faults = append(faults, s.drawFault(random))
		}
	}
	return config, faults
}

// spread draws from each of so many doublings of least equally often.
func spread(random *rand.Rand, least time.Duration, doublings int) time.Duration {
	low := least << random.IntN(doublings)
	return (low + time.Duration(random.Int64N(int64(low)))).Truncate(least)
}

func (s Space) drawFault(random *rand.Rand) fault.Spec {
	spec := fault.Spec{Do: s.Actions[random.IntN(len(s.Actions))], Nth: 1 + random.IntN(s.Frames)}
	*[]*string{&spec.Before, &spec.Inside, &spec.After}[random.IntN(3)] = fault.AnyFrame
	if spec.Do.Lasts() {
		// The longest outlast three heartbeats of amqp091-go's default.
		spec.For = spread(random, 10*time.Millisecond, 13)
	}
	return spec
}
