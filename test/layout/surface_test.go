package layout

import (
	"cmp"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	listing, err := exec.Command("go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatalf("go list: %v", err)
	}
	return strings.Split(strings.TrimSpace(string(listing)), "\n")
}

func TestOnlyHeddleItselfLinksTheWebPagesAndTheYARNFronts(t *testing.T) {
	for pkg, want := range map[string]bool{"mapreduce/...": false, "cmd/heddle": true} {
		linked := goList(t, "-deps", module+pkg)
		for _, part := range []string{
			"resourcemanager/internal/web", "resourcemanager/internal/yarnfront", "nodemanager/internal/yarnfront", "internal/yarn/yarnlaunch",
		} {
			if got := slices.Contains(linked, module+part); got != want {
				t.Errorf("%s links %s: %v", pkg, part, got)
			}
		}
	}
}

func TestExportedNamesMentionNoInternalType(t *testing.T) {
	args := []string{"-f", `{{if ne .Name "main"}}{{range .GoFiles}}{{$.ImportPath}} {{$.Dir}}/{{.}}{{"\n"}}{{end}}{{end}}`}
	for _, folder := range []string{"api", "mapreduce", "resourcemanager", "nodemanager", "mrappmaster"} {
		args = append(args, module+folder+"/...")
	}
	for _, line := range goList(t, args...) {
		if pkg, file, _ := strings.Cut(line, " "); !strings.Contains(pkg, "/internal/") {
			for _, name := range internalMentions(t, file, nil) {
				t.Errorf("%s exports %s: give the type an alias in this package, and use that", file, name)
			}
		}
	}
}

func TestInternalMentionsAreFound(t *testing.T) {
	const source = `package p
import (
"cmp"
"go/ast"
"go/parser"
"go/token"
"go/types"
"m/internal/x"
"os"
"os/exec"
"path"
"slices"
"strings"
"testing"
)
type Alias = x.Aliased
type S struct { A []x.Field; b x.Hidden; x.Embedded }
type s struct { A x.Hidden }
func (s) M(x.Hidden) {}
func (*S) M(func(x.Parameter)) { _ = x.Hidden }
var V x.Variable
const C = x.Constant`
	want := []string{"x.Field", "x.Embedded", "x.Parameter", "x.Variable", "x.Constant"}
	if got := internalMentions(t, "p.go", []byte(source)); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// internalMentions lists the names from internal packages in a file's exported declarations.
// An alias is how outsiders come to name such a type, so it does not count.
func internalMentions(t *testing.T, name string, source []byte) (mentions []string) {
	t.Helper()
	var err error
	if source == nil {
		source, err = os.ReadFile(name)
	}
	file, parseErr := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
	if err := cmp.Or(err, parseErr); err != nil {
		t.Fatal(err)
	}
	internal := map[string]bool{}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		internal[cmp.Or(spec.Name, ast.NewIdent(path.Base(imported))).Name] = strings.Contains(imported, "/internal/")
	}
	ast.FileExports(file)
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.FuncDecl:
			node.Body = nil
			return node.Recv == nil || ast.IsExported(strings.TrimPrefix(types.ExprString(node.Recv.List[0].Type), "*"))
		case *ast.TypeSpec:
			return !node.Assign.IsValid()
		case *ast.ValueSpec:
			// By convention such a variable has the type error.
			return !strings.HasPrefix(node.Names[0].Name, "Err")
		case *ast.SelectorExpr:
			if pkg, ok := node.X.(*ast.Ident); ok && internal[pkg.Name] {
				mentions = append(mentions, types.ExprString(node))
			}
		}
		return true
	})
	return mentions
}
