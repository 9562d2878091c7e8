package main

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"regexp"
	"slices"
	"strings"
)

const mutantPackage = "github.com/conform/conform/internal/planted/mutate/mutant"

// site is one mutant. Its id is its place in the list of all.
type site struct {
	// File is relative to the broker's folder.
	File string
	Line int
	// Change is numbered if its function has several that read the same.
	Function, Change string
}

// place and key name a site in a way that outlasts changes to other lines.
func (s site) place() string { return s.File + " " + s.Function }
func (s site) key() string   { return s.place() + ": " + s.Change }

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
	// function is the one being read, and changes counts those in it by their text.
	function string
	changes  map[string]int
}

// instrument returns the source with a count of its work. If it is to mutate, it puts a switch at each site, and appends
// those to sites.
func instrument(path string, source []byte, mutate bool, sites []site) ([]byte, []site, error) {
	in := &instrumenter{files: token.NewFileSet(), source: source, sites: sites}
	file, err := parser.ParseFile(in.files, path, source, parser.SkipObjectResolution)
	if err != nil {
		return nil, nil, err
	}
	in.insert(file.Name.End(), fmt.Sprintf("; import %q", mutantPackage))
	for _, declaration := range file.Decls {
		function, ok := declaration.(*ast.FuncDecl)
		if !ok {
			continue
		}
		ast.Inspect(function, in.countLoops)
		if mutate {
			in.function, in.changes = nameOf(function), map[string]int{}
			in.count(function.Body)
			ast.Inspect(function, in.visit)
		}
	}
	if len(in.edits) == 1 {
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

func nameOf(function *ast.FuncDecl) string {
	if function.Recv == nil {
		return function.Name.Name
	}
	return strings.TrimPrefix(types.ExprString(function.Recv.List[0].Type), "*") + "." + function.Name.Name
}

func (in *instrumenter) countLoops(node ast.Node) bool {
	if loop, ok := node.(*ast.ForStmt); ok {
		in.count(loop.Body)
	}
	return true
}

func (in *instrumenter) count(body *ast.BlockStmt) { in.insert(body.Lbrace+1, "mutant.Work();") }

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
		// Only the other branch is left of a choice between a rehearsal and a run.
		if node.Else != nil && aboutNotes.MatchString(in.text(node.Cond)) {
			ast.Inspect(node.Else, in.visit)
			return false
		}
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

var aboutNotes = regexp.MustCompile(`\.note|\.observ|\.trac(ed|ing)|\.watch\.|\.hear != nil`)

// isAboutNotes spots code that only serves notes, the trace or a rehearsal, which no client can see.
func isAboutNotes(text string, node ast.Node) bool {
	switch node := node.(type) {
	case *ast.FuncDecl:
		return strings.HasPrefix(node.Name.Name, "note")
	case *ast.IfStmt:
		onlyNotes := !slices.ContainsFunc(node.Body.List, func(s ast.Stmt) bool {
			return !isAboutNotes(text[s.Pos()-node.Pos():s.End()-node.Pos()], s)
		})
		return node.Else == nil && (onlyNotes || aboutNotes.MatchString(text[:node.Body.Pos()-node.Pos()]))
	case *ast.ExprStmt, *ast.AssignStmt:
		firstLine, _, _ := strings.Cut(text, "\n")
		return aboutNotes.MatchString(firstLine)
	}
	return false
}

func (in *instrumenter) statements(list []ast.Stmt) {
	for _, statement := range list {
		assignment, assigns := statement.(*ast.AssignStmt)
		_, counts := statement.(*ast.IncDecStmt)
		_, calls := statement.(*ast.ExprStmt)
		text := in.text(statement)
		if (counts || assigns && assignment.Tok != token.DEFINE || calls && !strings.HasPrefix(text, "panic(")) && !isAboutNotes(text, statement) {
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
	change += " " + firstLine
	if in.changes[change]++; in.changes[change] > 1 {
		change += fmt.Sprintf(" #%d", in.changes[change])
	}
	in.sites = append(in.sites, site{position.Filename, position.Line, in.function, change})
}

func (in *instrumenter) insert(at token.Pos, text string) {
	in.edits = append(in.edits, edit{offset: in.offset(at), text: text})
}

func (in *instrumenter) offset(at token.Pos) int { return in.files.Position(at).Offset }

func (in *instrumenter) text(node ast.Node) string {
	return string(in.source[in.offset(node.Pos()):in.offset(node.End())])
}
