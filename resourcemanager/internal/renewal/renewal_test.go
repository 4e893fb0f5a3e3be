package renewal

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/storage/multistore"
)

func TestASubmissionCannotNameTheServer(t *testing.T) {
	dir := t.TempDir()
	const site = "<configuration><property><name>hadoop.security.authentication</name><value>kerberos</value></property></configuration>"
	if err := os.WriteFile(dir+"/core-site.xml", []byte(site), 0o666); err != nil {
		t.Fatal(err)
	}
	env := map[string]string{"HADOOP_CONF_DIR": dir, "KRB5_CONFIG": dir + "/absent", "KRB5CCNAME": dir + "/absent"}
	var log bytes.Buffer
	r := &Renewer{
		Stores: multistore.New(func(name string) string { return env[name] }), Log: slog.New(slog.NewTextHandler(&log, nil)),
		Unseal: func(launch *heddlev1.Launch) *heddlev1.Launch { return launch }, running: t.Context(),
	}
	tokens := token.Encode([]token.Token{{Password: []byte("hunter2"), Service: "elsewhere.invalid:8020"}})
	r.Release("application", &heddlev1.Launch{Environment: map[string]string{multistore.RenewVariable: tokens}})
	r.working.Wait()
	if got := log.String(); !strings.Contains(got, "is not a name service with Kerberos") || strings.Contains(got, "hunter2") {
		t.Errorf("the log has %q", got)
	}
}

func TestASharedTokenIsLeftToItsLastApplication(t *testing.T) {
	r := &Renewer{stops: map[string]context.CancelFunc{"first": func() {}, "second": func() {}}}
	shared := token.Token{Identifier: []byte("shared")}
	firstDone, secondDone := r.use("first", shared), r.use("second", shared)
	r.Release("first", nil)
	r.cancel(t.Context(), "first", nil, shared) // It has no store with which to cancel.
	r.Release("second", nil)
	if r.usedByOthers("second", shared) {
		t.Error("the token would outlive both applications")
	}
	firstDone()
	secondDone()
	if len(r.users) > 0 {
		t.Errorf("it still remembers %v", r.users)
	}
}
