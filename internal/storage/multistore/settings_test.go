package multistore

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/s3"
)

type env map[string]string

func (e env) stores(properties map[string]string) *Stores {
	return New(func(name string) string { return e[name] }).WithProperties(properties)
}

func mustParse(t *testing.T, text string) storage.Path {
	t.Helper()
	p, err := storage.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func configurationOf(t *testing.T, stores *Stores) *configuration {
	t.Helper()
	c, err := stores.configuration()
	if err != nil {
		t.Fatal(err)
	}
	return c
}

var federation = map[string]string{
	"fs.defaultFS":                     "hdfs://main",
	"dfs.nameservices":                 "main, lone, broken",
	"dfs.ha.namenodes.main":            "a,b",
	"dfs.namenode.rpc-address.main.a":  "nn1.invalid:8020",
	"dfs.namenode.rpc-address.main.b":  "nn2.invalid:9000",
	"dfs.namenode.rpc-address.lone":    "nn3.invalid",
	"dfs.blocksize":                    "64m",
	"fs.s3a.bucket.special.endpoint":   "special.invalid",
	"fs.s3a.bucket.special.access.key": "special-id",
	"fs.s3a.bucket.special.secret.key": "special-secret",
	"fs.s3a.bucket.half.access.key":    "half-id",
	"fs.s3a.bucket.leaky.endpoint":     "https://user:hunter2@leaky.invalid",
}

func TestTheOldNameOfDefaultFS(t *testing.T) {
	for _, test := range []struct {
		inFile     string
		properties map[string]string
	}{
		{"<name>fs.default.name</name><value>hdfs://old.invalid</value>", nil},
		{"<name>fs.defaultFS</name><value>hdfs://new.invalid</value>", map[string]string{"fs.default.name": "hdfs://old.invalid"}},
	} {
		dir, site := t.TempDir(), "<configuration><property>"+test.inFile+"</property></configuration>"
		if err := os.WriteFile(filepath.Join(dir, "core-site.xml"), []byte(site), 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := env{"HADOOP_CONF_DIR": dir}.stores(test.properties).ParseHadoop("/x")
		if err != nil || p.Scheme() != storage.HDFS || !strings.HasPrefix(p.Host(), "old.invalid") {
			t.Errorf("with %s and %v, /x is %s, %v", test.inFile, test.properties, p, err)
		}
	}
}

func TestSpellingsOfAnHDFSPath(t *testing.T) {
	stores := env{"HADOOP_USER_NAME": "ann"}.stores(federation)
	for text, want := range map[string]string{
		"x":                         "hdfs://main/user/ann/x",
		"/x":                        "hdfs://main/x",
		"hdfs:///x":                 "hdfs://main/x",
		"hdfs://NN1.invalid/x":      "hdfs://main/x",
		"hdfs://nn2.invalid:9000/x": "hdfs://main/x",
		"hdfs://nn3.invalid:8020/x": "hdfs://lone/x",
		"hdfs://other.invalid/x":    "hdfs://other.invalid:8020/x",
	} {
		p, err := stores.ParseHadoop(text)
		if err == nil {
			p, err = stores.Canonical(p)
		}
		if err != nil || p.String() != want {
			t.Errorf("%s is %s, %v; want %s", text, p, err, want)
		}
	}
}

func TestBadSettingsAreNamedAndSecretsAreNot(t *testing.T) {
	for _, test := range []struct {
		env        env
		properties map[string]string
		path, want string
	}{
		{nil, nil, "hdfs:///x", "HADOOP_CONF_DIR"},
		{nil, federation, "hdfs://broken/x", "dfs.namenode.rpc-address"},
		{env{"KRB5CCNAME": "/absent"}, map[string]string{"hadoop.security.authentication": "Kerberos"}, "hdfs://nn.invalid", "kinit"},
		{nil, map[string]string{"dfs.blocksize": "big"}, "hdfs://nn.invalid/x", "dfs.blocksize"},
		{nil, nil, "s3://bucket/x", "no S3 credentials"},
		{nil, federation, "s3://half/x", "set together"},
		{nil, federation, "s3://leaky/x", "endpoint"},
		{env{"AWS_PROFILE": "typo"}, nil, "s3://bucket/x", "AWS_PROFILE"},
		{env{SettingsVariable: `{"format":2,"x":"hunter2"}`}, nil, "s3://bucket/x", "format 1"},
	} {
		_, err := test.env.stores(test.properties).For(mustParse(t, test.path))
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", test.path, err, test.want)
		}
	}
}

func TestAJobGetsItsSubmittersSettingsAndNoOthers(t *testing.T) {
	submitter := env{"HADOOP_USER_NAME": "ann", "AWS_ACCESS_KEY_ID": "id", "AWS_SECRET_ACCESS_KEY": "unneeded"}.stores(federation)
	shipped, err := submitter.Environment(mustParse(t, "hdfs://nn3.invalid/in"), mustParse(t, "s3://special/out"))
	if err != nil || strings.Contains(shipped[SettingsVariable], "unneeded") {
		t.Fatal(shipped, err)
	}
	node := env{"HADOOP_USER_NAME": "node", "HADOOP_CONF_DIR": "/absent", "AWS_ACCESS_KEY_ID": "node", "AWS_SECRET_ACCESS_KEY": "node"}
	node[SettingsVariable] = shipped[SettingsVariable]
	here, there := configurationOf(t, submitter), configurationOf(t, node.stores(nil))
	for _, host := range []string{"", "main", "lone", "nn3.invalid"} {
		want, _ := here.hdfs(host)
		if got, err := there.hdfs(host); err != nil || !reflect.DeepEqual(got, want) || got.BlockSize != 64<<20 {
			t.Errorf("hdfs://%s is %+v, %v; want %+v", host, got, err, want)
		}
	}
	want := s3.Settings{
		Endpoint: "https://special.invalid", Region: "us-east-1", Keys: s3.Keys{Access: "special-id", Secret: "special-secret"},
	}
	if got, _, err := there.s3("special", nil); err != nil || got != want {
		t.Errorf("the bucket is %#v, %v", got, err)
	}
}

func TestAJobReachesHDFSAsTheUserItIsSubmittedFor(t *testing.T) {
	for _, variable := range []string{"HEDDLE_ACT_FOR", "HADOOP_PROXY_USER"} {
		shipped, err := env{"HADOOP_USER_NAME": "airflow", variable: "ann"}.stores(federation).Environment(mustParse(t, "hdfs://main/in"))
		if err != nil {
			t.Fatal(err)
		}
		node := env{"HADOOP_USER_NAME": "node", SettingsVariable: shipped[SettingsVariable]}
		if got, err := configurationOf(t, node.stores(nil)).hdfs("main"); err != nil || got.User != "ann" {
			t.Errorf("with %s, tasks are %q: %v", variable, got.User, err)
		}
	}
}

func TestALocalJobIgnoresBrokenHadoopFiles(t *testing.T) {
	if shipped, err := (env{"HADOOP_CONF_DIR": "/absent"}).stores(nil).Environment(mustParse(t, "/in")); err != nil || len(shipped) > 0 {
		t.Error(shipped, err)
	}
}

func TestAServerThatIsNoNameNodeIsReported(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_ = conn.Close()
		}
	}()
	address := listener.Addr().String()
	_, err = env{"HADOOP_USER_NAME": "ann"}.stores(nil).Stat(t.Context(), mustParse(t, "hdfs://"+address+"/x"))
	if err == nil || !strings.Contains(err.Error(), "no active NameNode at "+address) {
		t.Error(err)
	}
}

func TestATasksCommandMayAskForItsOwnEncryption(t *testing.T) {
	task := map[string]string{SettingsVariable: `{"format": 1, "s3": {"data": {"source": "anonymous", "encryption": "AES256"}}}`}
	for asked, want := range map[string]string{"": "AES256", "SSE-KMS": "SSE-KMS", "CSE-KMS": "refused"} {
		c, err := loadConfiguration(func(name string) string { return task[name] }, map[string]string{"fs.s3a.encryption.algorithm": asked})
		if err != nil {
			t.Fatal(err)
		}
		got, _, err := c.s3("data", nil)
		if err != nil {
			got.Algorithm = "refused"
		}
		if got.Algorithm != want {
			t.Errorf("with %q: got %q, %v", asked, got.Algorithm, err)
		}
	}
}

func TestAMissingSettingsFileIsNotAMissingPath(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	p, err := storage.Parse("hdfs://127.0.0.1:1/file")
	if err != nil {
		t.Fatal(err)
	}
	for _, variable := range []string{"HADOOP_CONF_DIR", "HADOOP_TOKEN_FILE_LOCATION", "KRB5KEYTAB"} {
		stores := New(func(name string) string { return map[string]string{variable: absent}[name] })
		_, err := stores.WithProperties(map[string]string{"hadoop.security.authentication": "kerberos"}).Stat(t.Context(), p)
		if err == nil || errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), absent) {
			t.Errorf("with a wrong %s: %v", variable, err)
		}
	}
}
