package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"slices"
	"strings"
)

const mutantPackage = "github.com/conform/conform/internal/planted/mutate/mutant"

// site is one mutant. Its id is its place in the list of all.
type site struct {
	File   string
	Line   int
	Change string
}

// edit replaces size bytes at an offset. Edits at one offset apply in the order made.
type edit struct {
	offset, size int
	text         string
}

type instrumenter struct {
	files  *token.FileSet
	source []byte
	sites  []site
	edits  []edit
}

// instrument returns the source with a switch at each site, and appends those to sites.
func instrument(path string, source []byte, sites []site) ([]byte, []site, error) {
	in := &instrumenter{files: token.NewFileSet(), source: source, sites: sites}
	file, err := parser.ParseFile(in.files, path, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, nil, err
	}
	in.insert(file.Name.End(), fmt.Sprintf("; import %q", mutantPackage))
	for _, declaration := range file.Decls {
		if function, ok := declaration.(*ast.FuncDecl); ok {
			ast.Inspect(function, in.visit)
		}
	}
	if len(in.sites) == len(sites) {
		return source, sites, nil
	}
	slices.SortStableFunc(in.edits, func(a, b edit) int { return cmp.Compare(a.offset, b.offset) })
	var out []byte
	at := 0
	for _, e := range in.edits {
		out, at = append(append(out, source[at:e.offset]...), e.text...), e.offset+e.size
	}
	return append(out, source[at:]...), in.sites, nil
}

var boundaries = map[token.Token]string{token.LSS: "Less", token.GTR: "Greater", token.LEQ: "AtMost", token.GEQ: "AtLeast"}

func (in *instrumenter) visit(node ast.Node) bool {
	if node == nil || isAboutNotes(in.text(node), node) {
		return false
	}
	switch node := node.(type) {
	case *ast.BlockStmt:
		in.statements(node.List)
	case *ast.CaseClause:
		in.statements(node.Body)
	case *ast.IfStmt:
		in.condition(node.Cond, "Never")
	case *ast.BinaryExpr:
		if force, logical := map[token.Token]string{token.LAND: "Always", token.LOR: "Never"}[node.Op]; logical {
			in.condition(node.X, force)
			in.condition(node.Y, force)
		} else if function, ordered := boundaries[node.Op]; ordered {
			in.wrap(node, "mutant."+function+"(%d, ", ")", "boundary of")
			in.edits = append(in.edits, edit{in.offset(node.OpPos), len(node.Op.String()), ","})
		}
	}
	return true
}

// isAboutNotes spots code that only writes notes, which no client can see.
func isAboutNotes(text string, node ast.Node) bool {
	switch node := node.(type) {
	case *ast.FuncDecl:
		return strings.HasPrefix(strings.ToLower(node.Name.Name), "note")
	case *ast.IfStmt, *ast.ExprStmt:
		firstLine, _, _ := strings.Cut(strings.ToLower(text), "\n")
		return strings.Contains(firstLine, ".note") || strings.Contains(firstLine, "observ")
	}
	return false
}

func (in *instrumenter) statements(list []ast.Stmt) {
	for _, statement := range list {
		assignment, assigns := statement.(*ast.AssignStmt)
		_, counts := statement.(*ast.IncDecStmt)
		_, calls := statement.(*ast.ExprStmt)
		text := in.text(statement)
		if counts || assigns && assignment.Tok != token.DEFINE || calls && !strings.HasPrefix(text, "panic(") && !isAboutNotes(text, statement) {
			in.wrap(statement, "if !mutant.Skips(%d) { ", " }", "without")
		}
	}
}

func (in *instrumenter) condition(expression ast.Expr, force string) {
	// The operands of && and || are sites of their own.
	if inner, ok := ast.Unparen(expression).(*ast.BinaryExpr); !ok || inner.Op != token.LAND && inner.Op != token.LOR {
		in.wrap(expression, "mutant."+force+"(%d, ", ")", strings.ToLower(force))
	}
}

func (in *instrumenter) wrap(node ast.Node, before, after, change string) {
	position := in.files.Position(node.Pos())
	firstLine, _, _ := strings.Cut(in.text(node), "\n")
	in.insert(node.Pos(), fmt.Sprintf(before, len(in.sites)))
	// An inner site that ends here too is made later, and must close first.
	in.edits = slices.Insert(in.edits, 0, edit{offset: in.offset(node.End()), text: after})
	in.sites = append(in.sites, site{position.Filename, position.Line, change + " " + firstLine})
}

func (in *instrumenter) insert(at token.Pos, text string) {
	in.edits = append(in.edits, edit{offset: in.offset(at), text: text})
}

func (in *instrumenter) offset(at token.Pos) int { return in.files.Position(at).Offset }

func (in *instrumenter) text(node ast.Node) string {
	return string(in.source[in.offset(node.Pos()):in.offset(node.End())])
}
