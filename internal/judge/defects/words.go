package defects

import (
	"fmt"
	"slices"

	"github.com/conform/conform/internal/amqp/profile"
)

// Words returns a function that describes a defect by its id, or gives "" if the release does not have it.
func Words(release profile.Release) func(id string) string {
	return func(id string) string {
		at := slices.IndexFunc(All, func(d *Defect) bool { return d.ID == id })
		if at < 0 || !All[at].In(release) {
			return ""
		}
		return fmt.Sprintf("RabbitMQ %v differs here, by its known defect %s. %s", release, id, All[at].Summary)
	}
}
