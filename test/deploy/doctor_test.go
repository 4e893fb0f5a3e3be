package deploy

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heddle/heddle/test/internal/harness"
)

type finding struct {
	Check, Severity, Problem, Fix string
	Subjects                      []string
}

// wantDiagnosis checks the exit code of heddle doctor, and that it finds each of
// wanted, given as "SEVERITY CHECK SUBJECT: PART OF THE PROBLEM".
func wantDiagnosis(s *harness.Sandbox, flag string, code int, wanted ...string) {
	s.T.Helper()
	result := s.Run("doctor", "--json", flag)
	var findings []finding
	if err := json.Unmarshal([]byte(result.Stdout), &findings); err != nil || result.Code != code {
		s.T.Fatalf("doctor %s: want exit %d: %v", flag, code, result)
	}
	for _, want := range wanted {
		where, problem, _ := strings.Cut(want, ": ")
		if !slices.ContainsFunc(findings, func(f finding) bool {
			subject, ok := strings.CutPrefix(where, f.Severity+" "+f.Check+" ")
			return ok && slices.Contains(f.Subjects, subject) && strings.Contains(f.Problem, problem) && (f.Fix == "") == (f.Severity == "ok")
		}) {
			s.T.Errorf("doctor %s does not find %q:\n%s", flag, want, result.Stdout)
		}
	}
}

func TestDoctorSaysWhatToFix(t *testing.T) {
	s, _, _ := startCluster(t)
	const (
		asAdmin     = "--cluster=cluster/users/root/client.yaml"
		managerFile = managerDir + "resourcemanager.yaml"
	)
	s.Await("the cluster to pass", func() bool { return s.Run("doctor").Code == 0 })
	wantDiagnosis(s, asAdmin, 0, "ok store node 127.0.0.1", "ok store resourcemanager rm-1",
		"ok clocks node 127.0.0.1", "ok certificates node 127.0.0.1",
		"warning members the cluster: stops if one", "warning isolation node 127.0.0.1: no cgroup",
		"warning isolation node 127.0.0.1: its own account")
	wantDiagnosis(s, "--resourcemanager="+managerFile, 0, "ok store this host", "ok certificates "+s.Path(managerDir, "authority.pem"))
	wantDiagnosis(s, "--nodemanager=cluster/nodes/127.0.0.1/nodemanager.yaml", 0, "ok reachability this host")

	addNode := func(host, dir, old, mistake string) {
		s.MustRun("issue", "node", fmt.Sprint(host, ":", freePort(t)), dir, "--config", managerFile, "--data-dir", s.Path(dir, "data"))
		s.Write(dir+"nodemanager.yaml", strings.Replace(s.Read(dir+"nodemanager.yaml"), old, mistake, 1))
		serve(s, "nodemanager", dir, "isolation: watch\nusers: {runAs: self}\n")
	}
	check(t, os.Mkdir(s.Path("its-own-disk"), 0o700))
	addNode("localhost", "apart/", s.Path("store"), s.Path("its-own-disk"))
	_, first, _ := strings.Cut(s.Read("cluster/nodes/127.0.0.1/nodemanager.yaml"), "\nlisten: ")
	first, _, _ = strings.Cut(first, "\n")
	addNode("127.0.0.2", "misnamed/", "advertise: 127.0.0.2", "advertise: "+first)
	awaitNodes(s, 3)
	check(t, errors.Join(os.Chmod(s.Path("apart/nodemanager.pem"), 0o640), os.Chmod(s.Path(managerDir, "authority.pem"), 0o644)))
	wantDiagnosis(s, asAdmin, 1, "warning certificates node localhost: nodemanager.pem",
		"warning certificates resourcemanager rm-1: authority.pem",
		"failure store node localhost: does not see", "ok store node 127.0.0.1", "failure reachability node 127.0.0.2: cannot call it at "+first)
	if left, err := filepath.Glob(s.Path("store/probe*")); err != nil || len(left) > 0 {
		t.Errorf("left in the store: %q, %v", left, err)
	}

	s.MustRun("issue", "user", "ada", "ada", "--config", managerFile, "--valid-for=1h")
	check(t, os.Chmod(s.Path("ada/user.pem"), 0o644))
	key := s.Path("ada/user.pem")
	wantDiagnosis(s, "--cluster=ada/client.yaml", 0,
		"warning certificates "+key+": expires at", "warning certificates "+key+": other accounts", "warning members the cluster: not checked")
	s.MustRun("issue", "node", "gone", "gone", "--config", managerFile, "--data-dir", s.Path("gone/data"))
	s.MustRun("revoke", "node", "gone")
	wantDiagnosis(s, "--nodemanager=gone/nodemanager.yaml", 1, "failure reachability this host: revoked")
	s.Write("typo.yaml", "stateDri: x\n")
	wantDiagnosis(s, "--nodemanager=typo.yaml", 1, "failure configuration typo.yaml: stateDri")
}
