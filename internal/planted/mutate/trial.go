package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"time"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/planted/mutate/mutant"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/check"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/target"
	"github.com/conform/conform/internal/target/simulated"
)

const (
	// familyCases is the default on a real broker, which is the smaller one.
	familyCases = 100
	// mostJobs spares a mutant that nearly every case touches the later profiles and the later generated cases.
	mostJobs     = 1200
	trialTimeout = 15 * time.Second
)

// job is one case of the run.
type job struct {
	Profile      string
	Check, Index int
}

// switched is a simulated target whose sessions have a mutant, or none. Sessions of a case do not overlap.
type switched struct {
	target.Target
	id      int
	touched map[int]bool
	sound   bool
}

func (s switched) Info() target.Info {
	info := s.Target.Info()
	info.Reference = s.sound
	return info
}

func (s switched) Open(ctx context.Context, setup target.Setup) (target.Session, error) {
	mutant.Active, mutant.Touched = s.id, s.touched
	return s.Target.Open(ctx, setup)
}

// fails runs the job on the mutant, and collects the mutants that it touches.
func (j job) fails(checks []check.Check, id int, touched map[int]bool) bool {
	p, _ := profile.Named(j.Profile)
	c, broker := checks[j.Check], simulated.New(simulated.Options{Profile: p})
	env := check.Env{
		Target: switched{Target: broker, id: id, touched: touched}, Reference: switched{Target: broker, id: mutant.None, sound: true},
		Profile: p, Level: feature.LevelRabbitMQ, Features: feature.Available(feature.LevelRabbitMQ, 0),
		Seed: runner.CaseSeed(1, c.ID, j.Index), Index: j.Index,
	}
	return runner.SkipReason(c, env) == "" && len(c.Run(context.Background(), env).Failures) > 0
}

// survey runs every case of every profile on the sound broker, and returns those that touch each mutant.
func survey() (map[int][]job, error) {
	checks, touching := catalogue.All(), map[int][]job{}
	others := slices.DeleteFunc(profile.All(), func(p profile.Profile) bool { return p.Name == profile.Default().Name })
	for _, p := range slices.Insert(others, 0, profile.Default()) {
		for index := range familyCases {
			for at, c := range checks {
				if index > 0 && !c.Family {
					continue
				}
				j, touched := job{p.Name, at, index}, map[int]bool{}
				if j.fails(checks, mutant.None, touched) {
					return nil, fmt.Errorf("case %d of %s fails under %s with no mutant", index, c.ID, p.Name)
				}
				for id := range touched {
					if len(touching[id]) < mostJobs {
						touching[id] = append(touching[id], j)
					}
				}
			}
		}
	}
	return touching, nil
}

var errKilled = errors.New("a check failed")

func runTrial(id int, input io.Reader) error {
	var jobs []job
	if err := json.NewDecoder(input).Decode(&jobs); err != nil {
		return err
	}
	checks := catalogue.All()
	if slices.ContainsFunc(jobs, func(j job) bool { return j.fails(checks, id, nil) }) {
		return errKilled
	}
	return nil
}

// verdict tries a mutant in a process of its own, since it may panic or never return.
func verdict(id int, jobs []job) (string, error) {
	if len(jobs) == 0 {
		return "unreached", nil
	}
	input, err := json.Marshal(jobs)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), trialTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, os.Args[0], "-trial", strconv.Itoa(id))
	command.Stdin = bytes.NewReader(input)
	switch err := command.Run(); {
	case err == nil:
		return "survived", nil
	case ctx.Err() != nil:
		return "hung", nil
	case errors.As(err, new(*exec.ExitError)):
		return "killed", nil
	default:
		return "", err
	}
}

func runTrials(sitesFile string, every int) error {
	var sites []site
	data, err := os.ReadFile(sitesFile)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &sites); err != nil {
		return err
	}
	touching, err := survey()
	if err != nil {
		return err
	}
	counts := map[string]int{}
	for id := 0; id < len(sites); id += max(every, 1) {
		word, err := verdict(id, touching[id])
		if err != nil {
			return err
		}
		if counts[word]++; word != "killed" {
			fmt.Printf("%-9s %s:%d: %s\n", word, sites[id].File, sites[id].Line, sites[id].Change)
		}
	}
	fmt.Printf("%d mutants in all; tried: %d killed, %d hung, %d survived, %d unreached\n",
		len(sites), counts["killed"], counts["hung"], counts["survived"], counts["unreached"])
	return nil
}
