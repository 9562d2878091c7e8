package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/conform/conform/internal/amqp/feature"
	"github.com/conform/conform/internal/amqp/profile"
	"github.com/conform/conform/internal/gate/drivers"
	"github.com/conform/conform/internal/gate/wirecheck"
	"github.com/conform/conform/internal/judge/property"
	"github.com/conform/conform/internal/refbroker/control"
	"github.com/conform/conform/internal/run/catalogue"
	"github.com/conform/conform/internal/run/known"
	"github.com/conform/conform/internal/run/result"
	"github.com/conform/conform/internal/scenario/file"
	st "github.com/conform/conform/internal/testkit"
	"github.com/conform/conform/scenarios"
)

// Each folder below releases has the names that one release offered, and files that it wrote. They never change.
const releases = "testdata/releases"

var release = flag.String("release", "", "record the public names as those of the release with this `NAME`")

// publicNames lists what users write in commands and files, each as its kind and its name.
func publicNames() (names []string) {
	add := func(kind string, list ...string) {
		for _, name := range list {
			names = append(names, kind+" "+name)
		}
	}
	add("case", catalogue.IDs(listable([]string{"gate"}))...)
	add("driver", drivers.Names()...)
	add("experiment", scenarios.Experiments()...)
	add("feature", feature.Names()...)
	for _, p := range profile.All() {
		add("profile", p.Name)
	}
	for _, p := range property.All() {
		add("check", p.Name)
	}
	for _, rule := range wirecheck.Rules() {
		add("check", rule.Check)
	}
	for _, command := range newRootCommand().Commands() {
		command.Flags().VisitAll(func(f *pflag.Flag) { add("flag", command.Name()+" --"+f.Name) })
	}
	refusal := httptest.NewRecorder()
	control.Handler(nil, nil).ServeHTTP(refusal, httptest.NewRequest(http.MethodGet, "http://localhost/none", nil))
	add("route", regexp.MustCompile(`[A-Z]+ /[^,"]*`).FindAllString(refusal.Body.String(), -1)...)
	slices.Sort(names)
	return slices.Compact(names)
}

// eachReleased adds a spec for every file of a release that matches the pattern.
func eachReleased(pattern, claim string, spec func(ctx context.Context, path string)) {
	paths, _ := filepath.Glob(filepath.Join(releases, "*", pattern))
	It("has a "+pattern, func() { Expect(paths).NotTo(BeEmpty()) })
	for _, path := range paths {
		It(strings.TrimPrefix(path, releases+"/")+" "+claim, func(ctx context.Context) { spec(ctx, path) })
	}
}

// leaves lists every value in a JSON file, each after its path.
func leaves(path string) map[string]any {
	var document any
	Expect(json.Unmarshal(st.Must(os.ReadFile(path)), &document)).To(Succeed())
	found := map[string]any{}
	var walk func(at string, value any)
	walk = func(at string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, inner := range value {
				walk(at+"."+key, inner)
			}
		case []any:
			for i, inner := range value {
				walk(fmt.Sprintf("%s[%d]", at, i), inner)
			}
		default:
			found[at] = value
		}
	}
	walk("", document)
	return found
}

var comments = regexp.MustCompile(`(?m)^#.*\n`)

var _ = Describe("a release", func() {
	if *release != "" {
		It("is recorded", func() {
			Expect(os.MkdirAll(filepath.Join(releases, *release), 0o755)).To(Succeed())
			Expect(os.WriteFile(filepath.Join(releases, *release, "names.txt"), []byte(strings.Join(publicNames(), "\n")+"\n"), 0o644)).To(Succeed())
		})
	}

	eachReleased("names.txt", "lists no name that is gone", func(_ context.Context, path string) {
		present := publicNames()
		gone := slices.DeleteFunc(strings.Split(strings.TrimSpace(string(st.Must(os.ReadFile(path)))), "\n"), func(name string) bool {
			_, found := slices.BinarySearch(present, name)
			return found
		})
		Expect(gone).To(BeEmpty())
	})

	eachReleased("scenarios/*.yaml", "reads whole, and holds on the reference broker", func(ctx context.Context, path string) {
		s := st.Must(file.Read(path))
		Expect(string(st.Must(file.Marshal(s)))).To(Equal(comments.ReplaceAllString(string(st.Must(os.ReadFile(path))), "")))
		if s.Gate == nil {
			invokeLine(ctx, "replay %s", path).expectExit(exitHeld)
		}
	})

	eachReleased("*/results.json", "keeps every value through conform report", func(ctx context.Context, path string) {
		rewritten := leaves(filepath.Join(invokeLine(ctx, "report %s", path).expectExit(exitFailed).dir, "results.json"))
		for at, value := range leaves(path) {
			// That command names the report's own folder.
			if !strings.HasSuffix(at, ".replay") {
				Expect(rewritten[at]).To(Equal(value), at)
			}
		}
	})

	eachReleased("*/known.txt", "excuses the failures that it was written for", func(_ context.Context, path string) {
		run := st.Must(result.Read(filepath.Join(filepath.Dir(path), "results.json")))
		list := st.Must(known.Read(path))
		list.Apply(run, catalogue.IDs(listable([]string{"gate"})))
		Expect(run.Problems).To(BeEmpty())
		Expect(run.Results).To(ContainElement(HaveField("Status", result.Failed)))
		for _, r := range run.Results {
			for _, failure := range r.Failures {
				_, excused := list.Reason(r.ID, failure)
				Expect(excused).To(BeTrue(), "%s:%s", r.ID, failure.Check)
			}
		}
	})

	eachReleased("driver", "still serves as a driver", func(ctx context.Context, path string) {
		program := filepath.Join(GinkgoT().TempDir(), "driver.exe")
		output, err := exec.CommandContext(ctx, "go", "build", "-o", program, "./"+path).CombinedOutput()
		Expect(err).NotTo(HaveOccurred(), string(output))
		invokeLine(ctx, "gate gate/driver/ gate/recovery/socket-lost --driver-cmd %q --out %s", program, GinkgoT().TempDir()).expectExit(exitHeld)
	})

	eachReleased("shards", "merge into the whole run", func(ctx context.Context, path string) {
		merged := invokeLine(ctx, "report %[1]s/1.json %[1]s/2.json", path).expectExit(exitHeld).results()
		Expect(merged.Digest).To(Equal(st.Must(result.Read(path + "/whole.json")).Digest))
	})
})
