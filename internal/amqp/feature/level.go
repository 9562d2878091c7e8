package feature

import (
	"fmt"
	"slices"
	"strings"
)

// Level is the source of a rule, and how much a run demands.
type Level string

// The levels, each of which includes those before it.
const (
	// LevelSpec is the AMQP 0-9-1 specification alone.
	LevelSpec Level = "spec"
	// LevelDocumented adds what RabbitMQ's documentation promises. It leaves out RabbitMQ's default settings, and
	// the parts of the specification that it admits to lacking.
	LevelDocumented Level = "documented"
	// LevelRabbitMQ adds all else that RabbitMQ does.
	LevelRabbitMQ Level = "rabbitmq"
)

var levels = []Level{LevelSpec, LevelDocumented, LevelRabbitMQ}

// Levels lists the levels, from the one that demands least.
func Levels() []Level { return slices.Clone(levels) }

// ParseLevel reads a level in any letter case.
func ParseLevel(name string) (Level, error) {
	level := Level(strings.ToLower(strings.TrimSpace(name)))
	if !slices.Contains(levels, level) {
		return "", fmt.Errorf("unknown level %q; choose from %s, %s, %s", name, LevelSpec, LevelDocumented, LevelRabbitMQ)
	}
	return level, nil
}

// Tolerates reports whether a broker may lack a feature at this level without failing.
func (l Level) Tolerates(lacking Set) bool { return l == LevelDocumented && lacking&Prerequisites == 0 }

// Includes reports whether a run at this level demands a rule of the other. A run without a level demands all.
func (l Level) Includes(rule Level) bool {
	return l == "" || slices.Index(levels, rule) <= slices.Index(levels, l)
}
