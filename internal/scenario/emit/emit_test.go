package emit_test

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/tools/go/packages"

	"github.com/conform/conform/internal/judge/family"
	"github.com/conform/conform/internal/run/runner"
	"github.com/conform/conform/internal/scenario"
	"github.com/conform/conform/internal/scenario/emit"
	"github.com/conform/conform/internal/scenario/file"
	"github.com/conform/conform/internal/target/remote"
	"github.com/conform/conform/internal/testkit/seeded"
	"github.com/conform/conform/refbroker/brokertest"
)

func TestEmit(t *testing.T) {
	seeded.RunSpecs(t, "emit")
}

func parse(content string) *scenario.Scenario {
	GinkgoHelper()
	s, err := file.Parse("test", []byte("version: 1\n"+content))
	Expect(err).NotTo(HaveOccurred())
	return s
}

var _ = DescribeTable("what amqp091-go cannot express is named", func(content, want string) {
	Expect(emit.Go(parse(content))).Error().To(MatchError(ContainSubstring("amqp091-go cannot express " + want)))
},
	Entry(nil, "steps: [confirm, crash]", "step 2 (crash): a client cannot do that to its broker"),
	Entry(nil, "faults: [{do: reset, after: confirm}]\nsteps: [confirm]", "fault 1 (reset after confirm)"),
	Entry(nil, "steps: [send: {bytes: hello}]", "step 1 (send): it sends no raw bytes"),
	Entry(nil, "steps: [send: {method: {basic.recover-async: {}}}]", "step 1 (send): it has no call for basic.recover-async"),
	Entry(nil, "steps: [publish: {priority: 0}]", "step 1 (publish): it leaves out a property that is zero or empty, as in priority=0"),
	Entry(nil, "steps: [publish: {cluster-id: c}]", "step 1 (publish): it has no cluster-id"),
	Entry(nil, "steps: [publish: {headers: {h: !longlong 1}}]", "step 1 (publish): it has no field type for longlong"),
	Entry(nil, "steps: [connect: {capabilities: {basic.nack: false}}]", "step 1 (connect): it always announces"),
)

// loaded gives type checks the packages that the support imports.
type loaded map[string]*types.Package

func (l loaded) Import(path string) (*types.Package, error) { return l[path], nil }

var _ = Describe("a program", func() {
	It("is well typed for generated scenarios of every family", func(ctx SpecContext) {
		found, err := packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes},
			"bytes", "cmp", "fmt", "maps", "math", "net", "os", "slices", "strconv", "strings", "sync", "time", "github.com/rabbitmq/amqp091-go")
		Expect(err).NotTo(HaveOccurred())
		imports := loaded{}
		for _, p := range found {
			imports[p.PkgPath] = p.Types
		}
		env, err := runner.Connect(ctx, "", remote.Options{})
		Expect(err).NotTo(HaveOccurred())
		written := 0
		for _, f := range family.All() {
			for env.Index = range 9 {
				env.Seed++
				source, err := emit.Go(f.Case(context.Background(), env))
				if err != nil {
					Expect(err).To(MatchError(HavePrefix("amqp091-go cannot express")))
					continue
				}
				written++
				files := token.NewFileSet()
				parsed, err := parser.ParseFile(files, "main.go", source, 0)
				Expect(err).NotTo(HaveOccurred())
				_, err = (&types.Config{Importer: imports}).Check("main", files, []*ast.File{parsed}, nil)
				Expect(err).NotTo(HaveOccurred(), "%s, seed %d", f.ID, env.Seed)
			}
		}
		Expect(written).To(BeNumerically(">", 20))
	})

	It("says where it must differ from the client in a capture", func() {
		source, err := emit.Go(parse(`steps:
  - {connect: {capabilities: {connection.blocked: true}}, at: 1ms}
  - {send: {method: {basic.publish: {}}, properties: {priority: 0, headers: {h: !longlong 1}}}, at: 2ms}`))
		Expect(err).NotTo(HaveOccurred())
		header, _, _ := strings.Cut(string(source), "package main")
		Expect(header).To(And(ContainSubstring("capability consumer_cancel_notify"), ContainSubstring("priority=0"), ContainSubstring("writes int64")))
	})

	It("keeps a scenario's words inside comments and strings", func() {
		source, err := emit.Go(parse("about: \"a\\npanic(1)\\r\\e\"\nsteps: [publish: {key: \"\\\")\\npanic(2)\", body: \"*/\\npanic(3)\"}]"))
		Expect(err).NotTo(HaveOccurred())
		parsed, err := parser.ParseFile(token.NewFileSet(), "main.go", source, 0)
		Expect(err).NotTo(HaveOccurred())
		for node := range ast.Preorder(parsed) {
			if name, ok := node.(*ast.Ident); ok {
				Expect(name.Name).NotTo(Equal("panic"))
			}
		}
		Expect(string(source)).NotTo(ContainSubstring("\x1b"))
	})

	Describe("compiled", Ordered, func() {
		var program string
		BeforeAll(func(ctx SpecContext) {
			s, err := file.Read("testdata/retry.yaml")
			Expect(err).NotTo(HaveOccurred())
			source, err := emit.Go(s)
			Expect(err).NotTo(HaveOccurred())
			program = filepath.Join(GinkgoT().TempDir(), "program.exe")
			Expect(os.WriteFile(program+".go", source, 0o600)).To(Succeed())
			output, err := exec.CommandContext(ctx, "go", "build", "-ldflags=-s -w", "-o", program, program+".go").CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), "%s", output)
		})
		run := func(ctx context.Context, url string) (string, int) {
			cmd := exec.CommandContext(ctx, program)
			cmd.Env = append(os.Environ(), "AMQP_URL="+url)
			output, _ := cmd.CombinedOutput()
			return string(output), cmd.ProcessState.ExitCode()
		}

		It("meets the scenario's expectations, and leaves nothing behind", func(ctx SpecContext) {
			broker := brokertest.Start(GinkgoT())
			output, code := run(ctx, broker.URL)
			Expect(code).To(BeZero(), output)
			Expect(output).To(And(ContainSubstring(`"redeliveries": 2`), ContainSubstring("x-death"), ContainSubstring("channel-close 404"),
				Not(ContainSubstring("PRECONDITION_FAILED"))))
			Expect(broker.Queues()).To(BeEmpty())
		})

		It("fails on a broker that behaves otherwise, and still cleans up", func(ctx SpecContext) {
			broker := brokertest.Start(GinkgoT(), brokertest.WithDefinitions([]byte(`{"rabbit_version": "4.2.5", "policies": [
				{"vhost": "/", "name": "tiny", "pattern": "work$", "apply-to": "queues", "priority": 0,
				 "definition": {"max-length": 1, "overflow": "reject-publish"}}]}`)))
			output, code := run(ctx, broker.URL)
			Expect(code).To(Equal(1), output)
			Expect(output).To(ContainSubstring("FAILED: wanted acks 3, got 1"))
			Expect(broker.Queues()).To(BeEmpty())
		})

		It("dials no default address", func(ctx SpecContext) {
			output, code := run(ctx, "")
			Expect(code).To(Equal(2))
			Expect(output).To(ContainSubstring("set AMQP_URL"))
		})
	})
})
