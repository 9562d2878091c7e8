package architecture_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/tools/go/packages"

	"github.com/conform/conform/internal/testkit/seeded"
)

func TestArchitecture(t *testing.T) {
	seeded.RunSpecs(t, "architecture")
}

const module = "github.com/conform/conform/"

var load = sync.OnceValues(func() ([]*packages.Package, error) {
	return packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedFiles | packages.NeedImports | packages.NeedDeps}, module+"...")
})

func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return strings.HasPrefix(path+"/", module+folder+"/") })
}

// packagesIn fails on a folder without packages, since a rule about it would hold for no reason.
func packagesIn(folders ...string) (found []*packages.Package) {
	all, err := load()
	Expect(err).NotTo(HaveOccurred())
	for _, folder := range folders {
		inside := slices.DeleteFunc(slices.Clone(all), func(p *packages.Package) bool { return !within(p.PkgPath, folder) })
		Expect(inside).NotTo(BeEmpty(), folder)
		found = append(found, inside...)
	}
	return found
}

var importRule = regexp.MustCompile("(?m)^\\| (`.+?`) \\| (`.+?`) \\|")

func foldersIn(cell string) []string { return strings.Split(strings.ReplaceAll(cell, "`", ""), ", ") }

var _ = It("keeps each rule on imports that the architecture page states", func() {
	_, section, _ := strings.Cut(prose(filepath.Join(repository, "docs", "architecture.md")), "\n### Rules on imports")
	section, _, _ = strings.Cut(section, "\n#")
	rules := importRule.FindAllStringSubmatch(section, -1)
	const headingLines = 2
	Expect(rules).To(And(Not(BeEmpty()), HaveLen(strings.Count(section, "\n|")-headingLines)))
	for _, rule := range rules {
		banned := foldersIn(rule[2])
		packagesIn(banned...)
		for _, root := range packagesIn(foldersIn(rule[1])...) {
			for reached := range packages.Postorder([]*packages.Package{root}) {
				if isTestHelper := strings.HasSuffix(root.Name, "test"); !isTestHelper && reached != root {
					Expect(within(reached.PkgPath, banned...)).To(BeFalse(), "%s depends on %s", root.PkgPath, reached.PkgPath)
				}
			}
		}
	}
})

// outsideWorld lists, by import path, what would let the machine into a simulation. No names means the whole package.
var outsideWorld = map[string][]string{
	"time":         {"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "NewTimer", "NewTicker", "Tick"},
	"math/rand/v2": {"N", "Int", "IntN", "Int64", "Int64N", "Uint32", "Uint64", "Uint64N", "Float64", "Perm", "Shuffle"},
	"net":          {"Dial", "Listen"},
	"math/rand":    nil,
	"crypto/rand":  nil,
	"hash/maphash": nil,
	"os/exec":      nil,
}

func leaks(path string) (found []string) {
	file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
	Expect(err).NotTo(HaveOccurred())
	banned := map[string]bool{}
	for _, spec := range file.Imports {
		imported, _ := strconv.Unquote(spec.Path.Value)
		names, listed := outsideWorld[imported]
		if listed && names == nil {
			found = append(found, imported)
		}
		for _, name := range names {
			banned[strings.TrimPrefix(strings.TrimSuffix(imported, "/v2"), "math/")+"."+name] = true
		}
	}
	used := map[string]bool{}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.GoStmt:
			used["go"] = true
		case *ast.SelectorExpr:
			if qualifier, ok := node.X.(*ast.Ident); ok && banned[qualifier.Name+"."+node.Sel.Name] {
				used[qualifier.Name+"."+node.Sel.Name] = true
			}
		}
	}
	return append(found, slices.Sorted(maps.Keys(used))...)
}

var _ = Describe("simulated code", func() {
	It("has no goroutine, wall clock, socket or global random source", func() {
		simulated := packagesIn("simnet", "internal/refbroker/broker", "internal/target/fault", "internal/amqp/client", "internal/target/simulated",
			"internal/scenario/execute", "internal/scenario/generate", "internal/scenario/storm", "internal/judge/property")
		for _, p := range simulated {
			for _, path := range p.GoFiles {
				// These two serve real code through net.Conn, in time that a synctest bubble makes virtual.
				if name := p.Name + "/" + filepath.Base(path); name != "simnet/conn.go" && name != "simnet/driver.go" {
					Expect(leaks(path)).To(BeEmpty(), path)
				}
			}
		}
	})

	It("differs in that from the code for real brokers", func() {
		Expect(packagesIn("internal/target/remote")[0].GoFiles).To(ContainElement(WithTransform(leaks, ContainElement("time.Now"))))
	})
})
