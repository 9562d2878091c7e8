package brokertest

import (
	"slices"
	"time"

	"github.com/conform/conform/internal/target/fault"
	"github.com/conform/conform/refbroker"
	"github.com/conform/conform/simnet"
)

// Option changes the broker that a test gets.
type Option func(*config)

type config struct {
	refbroker.Config
	faults []refbroker.Fault

	// The rest is for simulations. Explore draws what was not given.
	shape                   simnet.Shape
	givenNetwork, givenDisk bool
	drawn                   []fault.Action
	timeLimit, watchdog     time.Duration
	givenLimit, wallClock   bool
}

func newConfig(options []Option) config {
	c := config{
		shape: simnet.Shape{Latency: time.Millisecond}, drawn: slices.DeleteFunc(fault.Survivable(), isNack),
		watchdog: 10 * time.Second,
	}
	for _, option := range options {
		option(&c)
	}
	return c
}

func isNack(action fault.Action) bool { return action == fault.NackPublish }

// WithProfile picks the version to behave as: "rabbitmq-4.2" (the default), "rabbitmq-3.13" to "rabbitmq-4.3",
// or one release, such as "rabbitmq-4.2.7".
func WithProfile(name string) Option { return func(c *config) { c.Profile = name } }

// WithDefinitions loads a RabbitMQ definitions export. What cannot be honoured is logged.
func WithDefinitions(json []byte) Option { return func(c *config) { c.Definitions = json } }

// WithPlugins enables types of exchange: "x-consistent-hash", "x-modulus-hash" or "x-delayed-message".
func WithPlugins(names ...string) Option {
	return func(c *config) { c.Plugins = append(c.Plugins, names...) }
}

// WithLatitude lets the broker draw each choice that RabbitMQ leaves open from the seed.
func WithLatitude() Option { return func(c *config) { c.Latitude = true } }

// WithSeed sets the seed, or the first one that [Explore] tries.
func WithSeed(seed uint64) Option { return func(c *config) { c.Seed = seed } }

// WithFaults arms faults from the start. One that never fires fails the test.
func WithFaults(faults ...refbroker.Fault) Option {
	return func(c *config) { c.faults = append(c.faults, faults...) }
}

// WithDiskSync sets how long the simulated disk takes to make a persistent message safe, and so to confirm it.
func WithDiskSync(latency time.Duration) Option {
	return func(c *config) { c.DiskSync, c.givenDisk = latency, true }
}

// WithMemoryLimit sets the bytes of messages at which the memory alarm blocks publishers.
func WithMemoryLimit(bytes int64) Option { return func(c *config) { c.MemoryLimit = bytes } }

// WithManualClock makes TTLs and other message timers wait for [Server.Advance].
func WithManualClock() Option { return func(c *config) { c.ManualClock = true } }

// WithNetwork sets the links of a simulation: the latency each way, the most that is added to it at random, and the
// bytes per second, where zero is unlimited. The default is a latency of 1 ms.
func WithNetwork(latency, jitter time.Duration, bandwidth int) Option {
	return func(c *config) {
		c.shape.Latency, c.shape.Jitter, c.shape.Bandwidth, c.givenNetwork = latency, jitter, bandwidth, true
	}
}

// WithRandomFaults names the actions from which [Explore] draws faults, such as [refbroker.Reset]. With none it draws
// no faults. The default is all but [refbroker.NackPublish], [refbroker.CancelConsumer] and [refbroker.CloseChannel].
func WithRandomFaults(actions ...string) Option {
	return func(c *config) {
		c.drawn = nil
		for _, action := range actions {
			c.drawn = append(c.drawn, fault.Action(action))
		}
	}
}

// WithTimeLimit sets the virtual time after which a simulated test counts as deadlocked. The default is 24 hours,
// or one minute on the wall clock.
func WithTimeLimit(limit time.Duration) Option {
	return func(c *config) { c.timeLimit, c.givenLimit = limit, true }
}

// WithWallClock runs a simulation in real time, for code that would freeze the virtual clock: code that holds a mutex
// while it waits for the broker, or does real I/O. Sleeps then take their time, faults are brief, and a seed fixes only
// the faults. [Simulation.URL] names a real port, so the code needs no Dial. BROKERTEST_CLOCK=wall does the same.
func WithWallClock() Option { return func(c *config) { c.wallClock = true } }

// WithSplitWrites makes a simulation's network deliver writes in pieces, as [Explore] does for half of its seeds.
func WithSplitWrites() Option { return func(c *config) { c.shape.Split = 0.5 } }

// WithWatchdog sets for how long in real time a simulation's clock may stand still. The default is 10 seconds.
func WithWatchdog(patience time.Duration) Option { return func(c *config) { c.watchdog = patience } }
