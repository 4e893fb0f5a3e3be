package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/admin"
	"github.com/heddle/heddle/internal/client/cli"
	"github.com/heddle/heddle/internal/cluster/checkup"
)

const maxSubjects = 6

func doctorCommand() *cobra.Command {
	command := newCommand("doctor", "Check the cluster, or one service's files, and say what to fix", cobra.NoArgs)
	flags := command.Flags()
	clientFile := flags.String("cluster", "", cli.ClusterFlagUsage)
	managerFile := flags.String("resourcemanager", "",
		"check this host's ResourceManager instead, which need not be running, by its YAML `file`")
	nodeFile := flags.String("nodemanager", "", "check this host's NodeManager instead, which need not be running, by its YAML `file`")
	asJSON := jsonFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		d := admin.NewDoctor(command.Context())
		if *managerFile != "" {
			d.CheckResourceManager(*managerFile)
		}
		if *nodeFile != "" {
			d.CheckNodeManager(*nodeFile)
		}
		if *clientFile != "" || *managerFile == "" && *nodeFile == "" {
			d.CheckKerberos()
			// Somebody who runs jobs without a cluster still has a login to check.
			if path, err := cli.FindClientFile(*clientFile); err == nil {
				d.CheckCluster(path)
			} else if len(d.Findings) == 0 || !errors.Is(err, cli.ErrNoClientFile) {
				return err
			}
		}
		return reportFindings(command.OutOrStdout(), d.Findings, *asJSON)
	}
	return command
}

// A findingView is one outcome of a check, with everywhere that it was found.
type findingView struct {
	Check    string   `json:"check"`
	Severity string   `json:"severity"`
	Subjects []string `json:"subjects"`
	Problem  string   `json:"problem,omitempty"`
	Fix      string   `json:"fix,omitempty"`
}

// viewFindings joins equal findings. A subject passes a check only if nothing was
// found against it there.
func viewFindings(findings []*heddlev1.Finding) []findingView {
	slices.SortStableFunc(findings, func(a, b *heddlev1.Finding) int {
		return cmp.Or(checkup.Order(a, b), cmp.Compare(b.GetSeverity(), a.GetSeverity()),
			cmp.Compare(a.GetProblem(), b.GetProblem()), cmp.Compare(a.GetSubject(), b.GetSubject()))
	})
	views, listed := []findingView{}, map[[2]string]bool{}
	for _, f := range findings {
		key := [2]string{f.GetCheck(), f.GetSubject()}
		if f.GetSeverity() == heddlev1.Severity_SEVERITY_OK && listed[key] {
			continue
		}
		listed[key] = true
		if last := len(views) - 1; last < 0 || views[last].Check != f.GetCheck() || views[last].Problem != f.GetProblem() {
			views = append(views, findingView{Check: f.GetCheck(), Severity: cli.Enum(f.GetSeverity()), Problem: f.GetProblem(), Fix: f.GetFix()})
		}
		view := &views[len(views)-1]
		view.Subjects = append(view.Subjects, f.GetSubject())
	}
	return views
}

// reportFindings prints findings, and fails if one of them is a failure.
func reportFindings(w io.Writer, findings []*heddlev1.Finding, asJSON bool) (err error) {
	if views := viewFindings(findings); asJSON {
		err = cli.JSON(w, views)
	} else {
		err = printFindings(w, views)
	}
	if slices.ContainsFunc(findings, func(f *heddlev1.Finding) bool { return f.GetSeverity() == heddlev1.Severity_SEVERITY_FAILURE }) {
		return cmp.Or(err, errors.New("some checks have failed"))
	}
	return err
}

func printFindings(w io.Writer, views []findingView) error {
	var rows [][]string
	for _, view := range views {
		subjects := strings.Join(view.Subjects[:min(len(view.Subjects), maxSubjects)], ", ")
		if more := len(view.Subjects) - maxSubjects; more > 0 {
			subjects += fmt.Sprintf(" and %d more", more)
		}
		rows = append(rows, []string{view.Severity, view.Check, subjects})
		for line := range strings.Lines(view.Problem) {
			rows = append(rows, []string{"", "", "  " + strings.TrimSpace(line)})
		}
		if view.Fix != "" {
			rows = append(rows, []string{"", "", "  " + view.Fix})
		}
	}
	return cli.Table(w, rows)
}
