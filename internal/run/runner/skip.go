package runner

import (
	"strings"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/target"
)

var controlFlags = []struct {
	control target.Controls
	flags   string
}{
	{target.CanCrash, "--crash-cmd"},
	{target.CanRestart, "--restart-cmd"},
	{target.CanAlarm, "--alarm-cmd with --clear-alarm-cmd"},
}

// SkipReason is why a check does not apply in an environment, or empty if it does.
func SkipReason(c check.Check, env check.Env) string {
	switch {
	case c.Skip != "":
		return c.Skip
	case env.Level.Includes(c.Level):
	case env.Level == feature.LevelSpec:
		return "it is RabbitMQ's behaviour, and the level is spec"
	default:
		return "RabbitMQ's documentation does not promise it, and the level is documented"
	}
	if missing := c.Needs &^ env.Features; missing != 0 {
		return env.Without(missing)
	}
	var flags []string
	for _, f := range controlFlags {
		if c.Controls&f.control != 0 && controlsOf(env)&f.control == 0 {
			flags = append(flags, f.flags)
		}
	}
	if c.SetsPolicies && (env.Target == nil || !env.Target.Info().SetsPolicies) {
		flags = append(flags, "--management")
	}
	if len(flags) > 0 {
		return "it needs " + strings.Join(flags, " and ")
	}
	return ""
}

func controlsOf(env check.Env) target.Controls {
	if env.Target == nil {
		return 0
	}
	return env.Target.Info().Controls
}

// skipReason adds that a run should not be ended by a case that is known to end it.
func (r *run) skipReason(c check.Check) string {
	reason := SkipReason(c, r.Env)
	if reason != "" || r.monitor == nil || c.Family || controlsOf(r.Env)&(target.CanCrash|target.CanRestart|target.CanRevive) != 0 {
		return reason
	}
	if r.Known.Names(c.ID, checkDied) || r.Known.Names(c.ID, checkHung) {
		return "it is known to bring the broker down, and there is no --start-cmd or --restart-cmd"
	}
	return ""
}
