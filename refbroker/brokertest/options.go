package brokertest

import (
	"time"

	"github.com/conform/conform/refbroker"
)

// Option changes the broker that a test gets.
type Option func(*config)

type config struct {
	refbroker.Config
	faults []refbroker.Fault
}

func newConfig(options []Option) config {
	var c config
	for _, option := range options {
		option(&c)
	}
	return c
}

// WithProfile picks the version to behave as: "rabbitmq-4.2" (the default), "rabbitmq-4.3" or "rabbitmq-3.13".
func WithProfile(name string) Option { return func(c *config) { c.Profile = name } }

// WithDefinitions loads a RabbitMQ definitions export. What cannot be honoured is logged.
func WithDefinitions(json []byte) Option { return func(c *config) { c.Definitions = json } }

// WithLatitude lets the broker draw each choice that RabbitMQ leaves open from the seed.
func WithLatitude() Option { return func(c *config) { c.Latitude = true } }

// WithSeed sets the seed.
func WithSeed(seed uint64) Option { return func(c *config) { c.Seed = seed } }

// WithFaults arms faults from the start. One that never fires fails the test.
func WithFaults(faults ...refbroker.Fault) Option {
	return func(c *config) { c.faults = append(c.faults, faults...) }
}

// WithDiskSync sets how long the simulated disk takes to make a persistent message safe, and so to confirm it.
func WithDiskSync(latency time.Duration) Option { return func(c *config) { c.DiskSync = latency } }

// WithMemoryLimit sets the bytes of messages at which the memory alarm blocks publishers.
func WithMemoryLimit(bytes int64) Option { return func(c *config) { c.MemoryLimit = bytes } }

// WithManualClock makes TTLs and other message timers wait for [Server.Advance].
func WithManualClock() Option { return func(c *config) { c.ManualClock = true } }
