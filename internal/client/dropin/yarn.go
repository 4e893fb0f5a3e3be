package dropin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/base/units"
	"github.com/heddle/heddle/internal/client/display"
	"github.com/heddle/heddle/internal/client/submit"
	"github.com/heddle/heddle/internal/hadoop/yarnterms"
)

var (
	applicationActions = []action{
		{"-list", 0, 0, []string{"-appStates", "-appTypes", "-appTags"}, listApplications},
		{"-status", 1, 1, nil, showApplication},
		{"-kill", 1, math.MaxInt, nil, killApplications},
	}
	nodeActions = []action{
		{"-list", 0, 0, []string{"-all", "-states"}, listNodes},
		{"-status", 1, 1, nil, showNode},
	}
	logsModifiers = []string{
		"-containerId", "-am", "-log_files", "-logFiles", "-log_files_pattern", "-size", "-show_container_log_info", "-appOwner", "-nodeAddress",
	}
	logsActions = []action{
		{"-applicationId", 1, 1, logsModifiers, printLogs},
		{"-containerId", 1, math.MaxInt, logsModifiers, printContainerLogs},
	}
)

// selection returns the states that a flag names, or else those of fallback.
func (s session) selection(flag string, all []string, fallback ...string) ([]string, error) {
	chosen := s.list(flag)
	if slices.Contains(chosen, "ALL") {
		return all, nil
	}
	for _, state := range chosen {
		if !slices.Contains(all, state) {
			return nil, fmt.Errorf("%s: %s is none of ALL, %s", flag, state, strings.Join(all, ", "))
		}
	}
	if len(chosen) == 0 {
		return fallback, nil
	}
	return chosen, nil
}

func trackingURL(app *heddlev1.Application) string {
	return cmp.Or(app.GetSummary().GetEndpoint().GetUrl(), "N/A")
}

// anyOf reports whether one of the values is among those chosen, in any case, or nothing is chosen.
func anyOf(chosen []string, values ...string) bool {
	return len(chosen) == 0 || slices.ContainsFunc(values, func(value string) bool { return slices.Contains(chosen, strings.ToUpper(value)) })
}

func progress(app *heddlev1.Application) string {
	if ended(app) {
		return "100%"
	}
	return fmt.Sprintf("%d%%", display.Percent(app.GetSummary().GetProgress()))
}

func listApplications(ctx context.Context, s session, _ []string) error {
	states, err := s.selection("-appStates", yarnterms.ApplicationStates, "SUBMITTED", "ACCEPTED", "RUNNING")
	if err != nil {
		return err
	}
	apps, err := s.applications(ctx)
	if err != nil {
		return err
	}
	types, tags := s.list("-appTypes"), s.list("-appTags")
	apps = slices.DeleteFunc(apps, func(app *heddlev1.Application) bool {
		return !slices.Contains(states, yarnterms.ApplicationState(app)) || !anyOf(types, app.GetFramework()) || !anyOf(tags, app.GetTags()...)
	})
	s.row("Total number of applications (application-types: [%s], states: [%s] and tags: [%s]):%s",
		strings.Join(types, ", "), strings.Join(states, ", "), strings.ToLower(strings.Join(tags, ", ")), fmt.Sprint(len(apps)))
	const format = "%30s\t%20s\t%20s\t%10s\t%10s\t%18s\t%18s\t%15s\t%35s"
	s.row(format, "Application-Id", "Application-Name", "Application-Type",
		"User", "Queue", "State", "Final-State", "Progress", "Tracking-URL")
	for _, app := range apps {
		s.row(format, app.GetId(), app.GetName(), yarnterms.ApplicationType(app), app.GetUser(), app.GetQueue(),
			yarnterms.ApplicationState(app), yarnterms.FinalStatus(app), progress(app), trackingURL(app))
	}
	return nil
}

func showApplication(ctx context.Context, s session, words []string) error {
	app, err := s.application(ctx, words[0])
	if err != nil {
		return err
	}
	endpoint := app.GetSummary().GetEndpoint()
	s.report("Application Report", [][2]string{
		{"Application-Id", app.GetId()},
		{"Application-Name", app.GetName()},
		{"Application-Type", yarnterms.ApplicationType(app)},
		{"User", app.GetUser()},
		{"Queue", app.GetQueue()},
		{"Application Priority", fmt.Sprint(app.GetPriority())},
		{"Start-Time", millis(app.GetSubmitted())},
		{"Finish-Time", millis(app.GetEnded())},
		{"Progress", progress(app)},
		{"State", yarnterms.ApplicationState(app)},
		{"Final-State", yarnterms.FinalStatus(app)},
		{"Tracking-URL", trackingURL(app)},
		{"RPC Port", fmt.Sprint(cmp.Or(int64(endpoint.GetPort()), -1))},
		{"AM Host", cmp.Or(endpoint.GetHost(), app.GetMasterNode(), "N/A")},
		{"Diagnostics", cmp.Or(app.GetDiagnostics(), display.Waiting(app))},
	})
	return nil
}

func killApplications(ctx context.Context, s session, ids []string) error {
	var problems []error
	for _, id := range ids {
		switch app, err := s.application(ctx, id); {
		case err != nil:
			problems = append(problems, err)
		case ended(app):
			s.row("Application %s has already finished ", id)
		default:
			s.row("Killing application %s", id)
			problems = append(problems, s.kill(ctx, app))
		}
	}
	return errors.Join(problems...)
}

func (s session) nodes(ctx context.Context) ([]*heddlev1.Node, error) {
	return submit.Ask(ctx, s.display, 0, s.client.Nodes)
}

func httpAddress(node *heddlev1.Node) string {
	_, address, _ := strings.Cut(node.GetHttpUrl(), "://")
	return cmp.Or(address, "N/A")
}

func listNodes(ctx context.Context, s session, _ []string) error {
	if _, all := s.flags["-all"]; all {
		s.flags["-states"] = []string{"ALL"}
	}
	states, err := s.selection("-states", yarnterms.NodeStates, "RUNNING")
	if err != nil {
		return err
	}
	nodes, err := s.nodes(ctx)
	if err != nil {
		return err
	}
	nodes = slices.DeleteFunc(nodes, func(node *heddlev1.Node) bool { return !slices.Contains(states, yarnterms.NodeState(node)) })
	s.row("Total Nodes:%s", fmt.Sprint(len(nodes)))
	const format = "%16s\t%15s\t%17s\t%28s"
	s.row(format, "Node-Id", "Node-State", "Node-Http-Address", "Number-of-Running-Containers")
	for _, node := range nodes {
		s.row(format, node.GetRef().GetAddress(), yarnterms.NodeState(node), httpAddress(node), fmt.Sprint(node.GetContainers()))
	}
	return nil
}

func showNode(ctx context.Context, s session, words []string) error {
	nodes, err := s.nodes(ctx)
	if err != nil {
		return err
	}
	for _, node := range nodes {
		if ref := node.GetRef(); ref.GetAddress() == words[0] || ref.GetName() == words[0] {
			s.report("Node Report", [][2]string{
				{"Node-Id", ref.GetAddress()},
				{"Rack", cmp.Or(ref.GetRack(), "/default-rack")},
				{"Node-State", yarnterms.NodeState(node)},
				{"Node-Http-Address", httpAddress(node)},
				{"Health-Report", node.GetProblem()},
				{"Containers", fmt.Sprint(node.GetContainers())},
				{"Memory-Used", mebibytes(node.GetUsed()) + "MB"},
				{"Memory-Capacity", mebibytes(node.GetCapacity()) + "MB"},
				{"CPU-Used", units.CPUs(node.GetUsed().GetMilliCpus()).String() + " vcores"},
				{"CPU-Capacity", units.CPUs(node.GetCapacity().GetMilliCpus()).String() + " vcores"},
			})
			return nil
		}
	}
	return fmt.Errorf("no node has the id %s", words[0])
}

func mebibytes(r *heddlev1.Resources) string { return fmt.Sprint(r.GetMemoryBytes() >> 20) }
