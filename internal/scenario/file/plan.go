package file

import (
	"reflect"

	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/scenario"
)

// ParsePlan is [Parse] for a file of faults for a test command.
func ParsePlan(name string, data []byte) (*scenario.Plan, error) {
	plan, err := parsePlan(data)
	if err != nil {
		return nil, inFile(name, err)
	}
	return plan, nil
}

func parsePlan(data []byte) (*scenario.Plan, error) {
	root, err := parseVersioned(data)
	if err != nil {
		return nil, err
	}
	if steps := member(root, "steps"); steps != nil {
		return nil, errorAt(steps, "this scenario has steps of its own, so it takes no command")
	}
	plan := new(scenario.Plan)
	if err := decode(root, "the file", reflect.ValueOf(plan).Elem()); err != nil {
		return nil, err
	}
	if _, err := profile.Named(plan.Profile); plan.Profile != "" && err != nil {
		return nil, errorAt(member(root, "profile"), "%v", err)
	}
	if member(root, "faults") == nil {
		return nil, errorAt(root, "the plan has no faults")
	}
	return plan, locate(root, plan.Validate())
}

// MarshalPlan gives the plan as a file.
func MarshalPlan(plan *scenario.Plan) ([]byte, error) {
	root := encode(reflect.ValueOf(plan).Elem())
	root.Style = 0
	unfold(member(root, "faults"), 1)
	return render(root)
}
