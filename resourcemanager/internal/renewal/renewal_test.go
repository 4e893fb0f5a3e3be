package renewal

import (
	"bytes"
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
