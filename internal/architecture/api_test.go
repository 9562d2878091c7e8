package architecture_test

import (
	"flag"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"go/types"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

var release = flag.String("release", "", "record the public API as that of the release with this `NAME`")

var publicPackages = []string{"conformance", "refbroker", "refbroker/brokertest", "reports", "scenarios", "simnet"}

var loadPublic = sync.OnceValues(func() ([]*packages.Package, error) {
	var paths []string
	for _, path := range publicPackages {
		paths = append(paths, module+path)
	}
	return packages.Load(&packages.Config{Mode: packages.NeedName | packages.NeedTypes}, paths...)
})

// outline declares all that a user can reach in one package. apidiff would call an internal type that merely moved a
// change, and would not look inside it. Here it is an unexported type, which apidiff compares by its members.
type outline struct {
	packages map[string]*types.Package
	imports  map[string]*types.Package
	declared map[string]string
}

// ownName is how outline.qualify spells a name of this module.
var ownName = regexp.MustCompile(`§(\w+)\.(\w+)`)

func (o *outline) qualify(p *types.Package) string {
	path, own := strings.CutPrefix(p.Path(), module)
	if !own {
		o.imports[p.Path()] = p
		return p.Name()
	}
	prefix := strings.ReplaceAll(path, "/", "_")
	if slices.Contains(publicPackages, path) {
		prefix = strings.ToUpper(p.Name()[:1]) + p.Name()[1:]
	}
	o.packages[prefix] = p
	return "§" + prefix
}

// declare adds an object, and every type of this module that it mentions.
func (o *outline) declare(object types.Object) {
	name := o.qualify(object.Pkg()) + "." + object.Name()
	if o.declared[name] != "" {
		return
	}
	declaration := types.ObjectString(object, o.qualify)
	switch object := object.(type) {
	case *types.Const:
		declaration = strings.Split(declaration, " untyped ")[0] + " = " + object.Val().ExactString()
	case *types.TypeName:
		if named, defined := object.Type().(*types.Named); defined {
			declaration = o.definition(name, named)
		}
	}
	o.declared[name] = declaration
	for _, mention := range ownName.FindAllStringSubmatch(declaration, -1) {
		o.declare(o.packages[mention[1]].Scope().Lookup(mention[2]))
	}
}

func (o *outline) definition(name string, named *types.Named) string {
	spell := func(t types.Type) string { return types.TypeString(t, o.qualify) }
	var members []string
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		for _, field := range visibleFields(named, underlying) {
			members = append(members, field.Name()+" "+spell(field.Type()))
		}
		if !types.Comparable(named) {
			members = append(members, "_ func()")
		}
		members = []string{"struct {\n" + strings.Join(members, "\n") + "\n}"}
	case *types.Interface:
		return "type " + name + " " + spell(underlying)
	default:
		members = []string{spell(underlying)}
	}
	onValue := types.NewMethodSet(named)
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if method.Obj().Exported() {
			receiver := "*" + name
			if onValue.Lookup(nil, method.Obj().Name()) != nil {
				receiver = name
			}
			members = append(members, fmt.Sprintf("func (%s) %s%s", receiver, method.Obj().Name(), strings.TrimPrefix(spell(method.Type()), "func")))
		}
	}
	return "type " + name + " " + strings.Join(members, "\n")
}

// visibleFields lists the exported fields that a selector can reach, through embedded structs too.
func visibleFields(owner types.Type, s *types.Struct) (fields []*types.Var) {
	for field := range s.Fields() {
		if found, _, _ := types.LookupFieldOrMethod(owner, true, nil, field.Name()); field.Exported() && found == field {
			fields = append(fields, field)
		}
		embedded := field.Type().Underlying()
		if pointer, ok := embedded.(*types.Pointer); ok {
			embedded = pointer.Elem().Underlying()
		}
		if inner, ok := embedded.(*types.Struct); ok && field.Embedded() && !field.Exported() {
			fields = append(fields, visibleFields(owner, inner)...)
		}
	}
	return fields
}

// Import implements [types.Importer], so that two outlines share the types of other modules.
func (o *outline) Import(path string) (*types.Package, error) {
	if p := o.imports[path]; p != nil {
		p.MarkComplete()
		return p, nil
	}
	return nil, fmt.Errorf("the public API no longer mentions %s", path)
}

func (o *outline) source() string {
	var text strings.Builder
	text.WriteString("package api\n\n")
	for _, path := range slices.Sorted(maps.Keys(o.imports)) {
		fmt.Fprintf(&text, "import %q\n", path)
	}
	for _, name := range slices.Sorted(maps.Keys(o.declared)) {
		text.WriteString("\n" + o.declared[name] + "\n")
	}
	source, err := format.Source([]byte(ownName.ReplaceAllString(text.String(), "${1}_$2")))
	Expect(err).NotTo(HaveOccurred())
	return string(source)
}

func presentAPI() *outline {
	loaded, err := loadPublic()
	Expect(err).NotTo(HaveOccurred())
	o := &outline{map[string]*types.Package{}, map[string]*types.Package{}, map[string]string{}}
	for _, p := range loaded {
		Expect(p.Errors).To(BeEmpty())
		for _, name := range p.Types.Scope().Names() {
			if token.IsExported(name) {
				o.declare(p.Types.Scope().Lookup(name))
			}
		}
	}
	return o
}

// breaks lists the changes from one outline's source to another's that could stop a program from compiling.
func (o *outline) breaks(before, after string) (found []string) {
	compile := func(source string) *types.Package {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "api.go", source, 0)
		Expect(err).NotTo(HaveOccurred())
		p, err := (&types.Config{Importer: o, IgnoreFuncBodies: true}).Check("api", files, []*ast.File{file}, nil)
		Expect(err).NotTo(HaveOccurred())
		return p
	}
	for _, change := range apidiff.Changes(compile(before), compile(after)).Changes {
		if !change.Compatible {
			found = append(found, change.Message)
		}
	}
	return found
}

var _ = Describe("the public API", func() {
	It("keeps all that each release had", func() {
		api := presentAPI()
		if *release != "" {
			Expect(os.WriteFile(filepath.Join("testdata", *release+".api"), []byte(api.source()), 0o644)).To(Succeed())
		}
		releases, _ := filepath.Glob("testdata/*.api")
		Expect(releases).NotTo(BeEmpty())
		for _, path := range releases {
			released, err := os.ReadFile(path)
			Expect(err).NotTo(HaveOccurred())
			Expect(api.breaks(string(released), api.source())).To(BeEmpty(), path)
		}
	})

	DescribeTable("is found broken", func(pattern, replacement, complaint string) {
		api := presentAPI()
		changed := regexp.MustCompile(pattern).ReplaceAllString(api.source(), replacement)
		Expect(api.breaks(api.source(), changed)).To(ContainElement(ContainSubstring(complaint)))
	},
		Entry("by a renamed function", `func Reports_Print\(`, "func Reports_Show(", "Reports_Print: removed"),
		Entry("by a further parameter", `func Reports_Print\(`, "func Reports_Print(width int, ", "Reports_Print: changed"),
		Entry("by a lost field of an internal type that it hands out", `(?m)^\s*ShrunkFrom .*$`, "", "ShrunkFrom: removed"),
	)
})
