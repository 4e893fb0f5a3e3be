package cli

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestUsersTextCannotDriveATerminal(t *testing.T) {
	for input, want := range map[string]string{
		"naïve 日本語":         "naïve 日本語",
		"a\x1b]0;title\x07": `a\x1b]0;title\a`,
		"over\rwritten":     `over\rwritten`,
		"two\r\nlines\t.":   "two\nlines\t.",
		"\u202etxt.exe":     `\u202etxt.exe`,
		"\x9b2J \u009b2J":   `\x9b2J \u009b2J`,
	} {
		if got := Text(input); got != want {
			t.Errorf("Text(%q) = %q, want %q", input, got, want)
		}
	}
	var table strings.Builder
	if err := Table(&table, [][]string{{"NAME", "STATE"}, {"a\tb\nc", "ok"}, {"d", ""}}); err != nil {
		t.Fatal(err)
	}
	if want := "NAME     STATE\na\\tb\\nc  ok\nd\n"; table.String() != want {
		t.Errorf("table = %q, want %q", table.String(), want)
	}
}

func TestJSONEscapesControlsAndKeepsTheValue(t *testing.T) {
	const value = "<a>\x1b\x7f\u009b\u202eé"
	var printed strings.Builder
	if err := JSON(&printed, value); err != nil {
		t.Fatal(err)
	}
	var decoded string
	if err := json.Unmarshal([]byte(printed.String()), &decoded); err != nil || decoded != value {
		t.Errorf("decoded %q, %v", decoded, err)
	}
	if strings.ContainsAny(printed.String(), "\x1b\x7f\u009b\u202e") {
		t.Errorf("raw controls in %q", printed.String())
	}
}

func TestAShellReadsAShellWordBack(t *testing.T) {
	for _, word := range []string{"/plain/client.yaml", "", "two words", "it's", "$HOME `x` *;"} {
		got, err := exec.Command("sh", "-c", "printf %s "+ShellWord(word)).Output()
		if err != nil || string(got) != word {
			t.Errorf("%q came back as %q, %v", word, got, err)
		}
	}
}

func TestExecuteTellsBadUsageFromFailure(t *testing.T) {
	for line, want := range map[string]int{
		"group work": ExitSuccess, "group --help": ExitSuccess, "group fail": ExitFailure,
		"": ExitUsage, "group": ExitUsage, "group idle": ExitUsage, "other": ExitUsage,
		"group work --what": ExitUsage, "group work extra": ExitUsage,
	} {
		root, group := &cobra.Command{Use: "root"}, &cobra.Command{Use: "group"}
		group.AddCommand(
			&cobra.Command{Use: "work", Args: cobra.NoArgs, RunE: func(*cobra.Command, []string) error { return nil }},
			&cobra.Command{Use: "fail", RunE: func(*cobra.Command, []string) error { return errors.New("failed") }},
		)
		root.AddCommand(group)
		root.SetOut(io.Discard)
		root.SetErr(io.Discard)
		if err := Execute(t.Context(), root, strings.Fields(line)); ExitCode(err) != want {
			t.Errorf("%q: exit %d (%v), want %d", line, ExitCode(err), err, want)
		}
	}
}

func TestClientFileLookupOrder(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", "")
	dir, err := os.UserConfigDir()
	if err != nil {
		t.Fatal(err)
	}
	own := filepath.Join(dir, "heddle", "client.yaml")
	if err := errors.Join(os.MkdirAll(filepath.Dir(own), 0o700), os.WriteFile(own, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ flag, variable, want string }{
		{"flag.yaml", "variable.yaml", "flag.yaml"},
		{"", "variable.yaml", "variable.yaml"},
		{"", "", own},
	} {
		t.Setenv("HEDDLE_CLUSTER", test.variable)
		if got, err := FindClientFile(test.flag); got != test.want || err != nil {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}
