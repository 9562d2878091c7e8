package emit

import (
	"embed"
	"fmt"
	"go/ast"
	"go/format"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

//go:embed support/*.go
var supportFiles embed.FS

// importPaths are the packages that a program or its support may use.
var importPaths = []string{
	"bytes", "cmp", "fmt", "maps", "math", "net", "os", "slices", "strconv", "strings", "sync", "time", clientPath,
}

const clientPath = "github.com/rabbitmq/amqp091-go"

// declaration is one top-level declaration, with the identifiers that it uses and the packages that those select from.
type declaration struct {
	name, source string
	uses         map[string]bool
}

// link makes one file of a header comment and a main function, with just the support that it needs.
func link(header, main string) ([]byte, error) {
	needed, err := declarations("package main\n" + main)
	if err != nil {
		return nil, err
	}
	available, err := support()
	if err != nil {
		return nil, err
	}
	used := map[string]bool{}
	for count := -1; count != len(used); {
		count = len(used)
		for _, d := range slices.Concat(needed, available) {
			if d.name == "main" || used[d.name] {
				maps.Copy(used, d.uses)
			}
		}
	}
	var file strings.Builder
	fmt.Fprintf(&file, "%spackage main\n\nimport (\n%s)\n\n%s\n\n// The rest is plumbing, and the same in every such program.\n", header, imports(used), main)
	for _, d := range available {
		if used[d.name] {
			fmt.Fprintf(&file, "\n%s\n", d.source)
		}
	}
	return format.Source([]byte(file.String()))
}

func imports(used map[string]bool) string {
	var lines strings.Builder
	for _, importPath := range importPaths {
		if importPath == clientPath {
			fmt.Fprintf(&lines, "\namqp %q\n", importPath)
		} else if used[importPath+"."] {
			fmt.Fprintf(&lines, "%q\n", importPath)
		}
	}
	return lines.String()
}

func support() (all []declaration, err error) {
	names, err := fs.Glob(supportFiles, "support/*.go")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		source, err := supportFiles.ReadFile(name)
		if err != nil {
			return nil, err
		}
		found, err := declarations(string(source))
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func declarations(source string) (found []declaration, err error) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, err
	}
	for _, decl := range file.Decls {
		name, doc := nameOf(decl)
		from := decl.Pos()
		if doc != nil {
			from = doc.Pos()
		}
		if name != "" {
			found = append(found, declaration{name, source[files.Position(from).Offset:files.Position(decl.End()).Offset], uses(decl)})
		}
	}
	return found, nil
}

// nameOf gives "" for an import. Each other declaration of the support declares one name.
func nameOf(decl ast.Decl) (string, *ast.CommentGroup) {
	if function, ok := decl.(*ast.FuncDecl); ok {
		return function.Name.Name, function.Doc
	}
	general := decl.(*ast.GenDecl)
	switch spec := general.Specs[0].(type) {
	case *ast.TypeSpec:
		return spec.Name.Name, general.Doc
	case *ast.ValueSpec:
		return spec.Names[0].Name, general.Doc
	}
	return "", nil
}

func uses(decl ast.Decl) map[string]bool {
	used := map[string]bool{}
	for node := range ast.Preorder(decl) {
		switch n := node.(type) {
		case *ast.Ident:
			used[n.Name] = true
		case *ast.SelectorExpr:
			if qualifier, ok := n.X.(*ast.Ident); ok {
				used[qualifier.Name+"."] = true
			}
		}
	}
	return used
}
