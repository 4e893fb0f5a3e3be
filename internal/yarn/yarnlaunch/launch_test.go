package yarnlaunch

import (
	"archive/zip"
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/frontenv"
	"github.com/heddle/heddle/internal/hadoop/conf"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/hadoop/yarnpb"
)

type namedResource = *yarnpb.StringLocalResourceMap

// A rig has what a NodeManager would give containers.
type rig struct {
	*testing.T
	dir       string
	variables map[string]string
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return &rig{T: t, dir: t.TempDir(), variables: map[string]string{
		"PATH": os.Getenv("PATH"), frontenv.Cache: t.TempDir(), frontenv.CacheLimit: "1000000",
		"TMPDIR": t.TempDir(), // A node's environment may give all containers the same.
	}}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) write(name, content string) (path string) {
	path = filepath.Join(r.dir, name)
	r.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600)))
	return path
}

func (r *rig) zip(name string, members ...string) (path string) {
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	for _, member := range members {
		name, content, _ := strings.Cut(member, "=")
		file, err := w.Create(name)
		r.must(err)
		_, err = file.Write([]byte(content))
		r.must(err)
	}
	r.must(w.Close())
	return r.write(name, packed.String())
}

func (r *rig) resource(name, path string, kind yarnpb.LocalResourceType) namedResource {
	info, err := os.Stat(path)
	r.must(err)
	return &yarnpb.StringLocalResourceMap{Key: &name, Value: &yarnpb.LocalResource{
		Resource: &yarnpb.URL{Scheme: new("file"), File: &path}, Size: new(info.Size()), Timestamp: new(info.ModTime().UnixMilli()),
		Type: &kind, Visibility: yarnpb.LocalResourceVisibility_APPLICATION.Enum(),
	}}
}

func (r *rig) file(name, content string) namedResource {
	return r.resource(name, r.write(fmt.Sprintf("source-%x", name), content), yarnpb.LocalResourceType_FILE)
}

func launchOf(command string, variables []string, resources ...namedResource) Launch {
	context := &yarnpb.ContainerLaunchContext{Command: []string{command}, LocalResources: resources}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		context.Environment = append(context.Environment, &yarnpb.StringStringMap{Key: &name, Value: &value})
	}
	return Launch{Context: context}
}

func (r *rig) prepare(launch Launch) (*Script, error) {
	c := container{work: r.TempDir(), variables: r.variables, ContainerContext: &heddlev1.ContainerContext{
		Container: &heddlev1.Container{Id: 5, ApplicationId: "application_1_0001", Attempt: 2, User: "ada"},
		ServedDir: r.TempDir(), LogDir: r.TempDir(),
	}}
	return c.prepare(r.Context(), launch)
}

func (r *rig) output(launch Launch) string {
	r.Helper()
	s, err := r.prepare(launch)
	r.must(err)
	command := s.Command()
	command.Stdout, command.Stderr = nil, r.Output()
	output, err := command.Output()
	r.must(err)
	return strings.TrimSpace(string(output))
}

func (r *rig) want(launch Launch, want string) {
	r.Helper()
	if got := r.output(launch); got != want {
		r.Errorf("%s: got %q, want %q", launch.Context.GetCommand(), got, want)
	}
}

func (r *rig) wantRefusal(launch Launch, words string) {
	r.Helper()
	if _, err := r.prepare(launch); err == nil || !strings.Contains(err.Error(), words) {
		r.Errorf("got %v, want %q", err, words)
	}
}

func TestTheShellExpandsWhatFrameworksExpectItTo(t *testing.T) {
	r := newRig(t)
	r.variables["LIB"], r.variables["HEDDLE_YARN_SECRETS"], r.variables[token.Variable] = "node", "secret", "secret"
	r.want(launchOf(`echo $A`, []string{"A={{B}}<CPS>${Z}", "B=$Z-b", "Z=z"}), "z-b:z")
	r.want(launchOf(`echo $LIB $X $Y`, []string{"LIB=own:$LIB", "X=x$Y", "Y=y$X"}), "own:node xy y")
	// Spark's escaping of: it's "$HOME" \
	r.want(launchOf(`printf %s 'it'\''s \"\$HOME\" \\'`, nil), `it's "$HOME" \`)
	r.want(launchOf(`test <LOG_DIR> = $LOG_DIRS -a -d tmp && echo $CONTAINER_ID $USER`, []string{"USER=root"}),
		"container_1_0001_02_000005 ada")
	launch := launchOf(`echo $HEDDLE_YARN_SECRETS$HADOOP_TOKEN; printenv HEDDLE_GIVEN`, []string{"HEDDLE_GIVEN=replaced"})
	launch.Environment = map[string]string{"HEDDLE_GIVEN": "$(as it is)"}
	r.want(launch, "$(as it is)")

	r.variables["JAVA_HOME"] = filepath.Dir(r.write("java17/release", "IMPLEMENTOR=\"x\"\nJAVA_VERSION=\"17.0.2\"\n"))
	r.want(launchOf(`echo <ADD_OPENS>`, nil), addOpens)
	r.want(launchOf(`echo <ADD_OPENS>`, []string{"JAVA_HOME=" + filepath.Dir(r.write("java8/release", `JAVA_VERSION="1.8.0_402"`))}), "")

	r.wantRefusal(launchOf(" ", nil), "no command")
	r.wantRefusal(launchOf("true", []string{"a;b=c"}), `"a;b"`)
	r.wantRefusal(launchOf("true", []string{"YARN_CONTAINER_RUNTIME_TYPE=docker"}), "docker is not supported")
}

func TestAFailureKeepsItsStatusAndItsStderr(t *testing.T) {
	r := newRig(t)
	s, err := r.prepare(launchOf(`sh -c 'seq 5000 >&2; kill -9 \$\$' 2><LOG_DIR>/AppMaster.stderr`, nil))
	r.must(err)
	command := s.Command()
	command.Stderr = r.Output()
	if _ = command.Run(); ExitCode(command.ProcessState) != 137 || !strings.HasSuffix(s.StderrTail(), "4999\n5000") {
		t.Errorf("got %d, %.50q", ExitCode(command.ProcessState), s.StderrTail())
	}
}

func TestAMissingHadoopIsNamed(t *testing.T) {
	for name, test := range map[string]struct{ home, class string }{
		"no Hadoop": {"", "org.apache.hadoop.X"}, "a Hadoop": {"/opt/hadoop", "org.apache.hadoop.X"}, "the job's class": {"", "com.example.X"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			launch := launchOf(`echo java.lang.ClassNotFoundException: `+test.class+` ><LOG_DIR>/stderr`, nil)
			launch.Environment = map[string]string{"HADOOP_HOME": test.home, "HADOOP_COMMON_HOME": ""}
			s, err := r.prepare(launch)
			r.must(err)
			r.must(s.Command().Run())
			if got := s.StderrTail(); !strings.Contains(got, test.class) || strings.Contains(got, "yarn.hadoopHome") != (name == "no Hadoop") {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestTokensAndSecretsReachTheProgram(t *testing.T) {
	r := newRig(t)
	launch := launchOf(`cat $HADOOP_TOKEN_FILE_LOCATION`, nil)
	launch.Context.Tokens = token.Credentials{
		Tokens: map[string]token.Token{"JobToken": {Kind: "mapreduce.job"}}, Secrets: map[string][]byte{"shuffle": []byte("key")},
	}.Marshal()
	launch.Tokens = []token.Token{{Kind: "YARN_AM_RM_TOKEN"}}
	got, err := token.UnmarshalCredentials([]byte(r.output(launch)))
	if err != nil || got.Tokens["JobToken"].Kind != "mapreduce.job" || len(got.Tokens) != 2 || string(got.Secrets["shuffle"]) != "key" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestResourcesAreLaidOutAsOnYARN(t *testing.T) {
	r := newRig(t)
	const file, archive = yarnpb.LocalResourceType_FILE, yarnpb.LocalResourceType_ARCHIVE
	jar := r.resource("job.jar", r.zip("app.jar", "lib/a.jar=", "classes/b=", "other/lib/c=", "Main.class="), yarnpb.LocalResourceType_PATTERN)
	jar.Value.Pattern = new("(?:classes/|lib/).*")
	r.write("libjars/.x.jar.crc", "")
	r.write("libjars/nested/y", "")
	libjars := filepath.Dir(r.write("libjars/x.jar", ""))
	r.want(launchOf(`env/bin/run; find -L . -type f | grep -v hadoop-conf | LC_ALL=C sort`, nil,
		jar, r.file("a/b/c.txt", ""), r.resource("env", r.zip("env.ZIP", "bin/run=echo ran"), archive),
		r.resource("packed.zip", r.zip("packed.zip", "x="), file), r.resource("plain", r.write("plain.bin", ""), archive),
		r.resource("libjars/*", libjars, file),
	), strings.Join([]string{
		"ran", "a/b/c.txt", tokenFile, "env/bin/run", "job.jar/app.jar", "job.jar/classes/b", "job.jar/lib/a.jar", scriptFile,
		"nested/y", "packed.zip", "plain", "x.jar",
	}, "\n./"))
}

func TestCachedFilesAreReadOnly(t *testing.T) {
	r := newRig(t)
	const archive = yarnpb.LocalResourceType_ARCHIVE
	r.want(launchOf(`find -L file packed folder -type f -perm 500`, nil, r.file("file", ""),
		r.resource("packed", r.zip("packed.zip", "x="), archive), r.resource("folder", filepath.Dir(r.write("folder/y", "")), archive),
	), "file\npacked/x\nfolder/y")
}

func TestBadResourcesAreRefused(t *testing.T) {
	r := newRig(t)
	const archive = yarnpb.LocalResourceType_ARCHIVE
	changed := func(change func(*yarnpb.LocalResource)) namedResource {
		resource := r.file(rand.Text(), "four")
		change(resource.GetValue())
		return resource
	}
	r.must(os.Symlink(".", filepath.Join(filepath.Dir(r.write("loop/a-large-file", strings.Repeat("x", 100_000))), "again")))
	for words, resources := range map[string][]namedResource{
		`"../up": its name`:   {r.file("../up", "")},
		`"/top": its name`:    {r.file("/top", "")},
		`"a/../..": its name`: {r.file("a/../..", "")},
		`"lib/x" cannot have`: {r.file("lib/x", ""), r.resource("lib", r.zip("lib.zip", "y="), archive)},
		`"container_tokens"`:  {r.file(tokenFile, "")},
		"expects the time":    {changed(func(l *yarnpb.LocalResource) { *l.Timestamp -= 1001 })},
		"expects 5 bytes":     {changed(func(l *yarnpb.LocalResource) { *l.Size++ })},
		`scheme "viewfs"`:     {changed(func(l *yarnpb.LocalResource) { l.Resource.Scheme = new("viewfs") })},
		"a user or a key":     {changed(func(l *yarnpb.LocalResource) { l.Resource.UserInfo = new("key:secret") })},
		"neither a file":      {r.resource("null", os.DevNull, yarnpb.LocalResourceType_FILE)},
		"leads out":           {r.resource("out", r.zip("out.zip", "../x="), archive)},
		"bomb.zip: it holds":  {r.resource("bomb", r.zip("bomb.zip", "x="+strings.Repeat("x", 2_000_000)), archive)},
		"loop: it holds":      {r.resource("loop", filepath.Join(r.dir, "loop"), archive)},
	} {
		r.wantRefusal(launchOf("true", nil, resources...), words)
	}
}

func site(properties ...string) string {
	var all []conf.Property
	for _, property := range properties {
		name, value, _ := strings.Cut(property, "=")
		all = append(all, conf.Property{Name: name, Value: value})
	}
	return string(conf.Marshal(all))
}

func TestContainersGetTheNodesSiteFilesWithoutItsKeys(t *testing.T) {
	r := newRig(t)
	load := func() *conf.Config {
		dir := r.output(launchOf("echo $HADOOP_CONF_DIR", nil))
		variables := map[string]string{"HADOOP_CONF_DIR": dir, "HEDDLE_YARN_SCHEDULER": "master:1", "HEDDLE_YARN_PROXY": "master:2"}
		c, err := conf.Load(func(name string) string { return variables[name] }, conf.Core, conf.HDFS, conf.Mapred, conf.YARN)
		r.must(err)
		return c
	}
	if got := load().Get(protection); got != "authentication,privacy" {
		t.Errorf("with no site files, the protection is %q", got)
	}
	r.want(launchOf("grep -c rootLogger $HADOOP_CONF_DIR/log4j.properties", nil), "1")
	r.write("site/core-site.xml",
		site("fs.defaultFS=hdfs://a&b", protection+"=integrity", "fs.s3a.secret.key=x", "fs.s3a.bucket.b.access.key=x"))
	r.write("site/yarn-site.xml", site("yarn.resourcemanager.ha.enabled=true", "yarn.resourcemanager.scheduler.address=old:8030"))
	r.variables["HADOOP_CONF_DIR"] = filepath.Dir(r.write("site/mapred-site.xml",
		site("copied=${fs.defaultFS}", "mapreduce.jobhistory.address=old:1")))
	r.write("site/log4j.properties", "linked")
	r.want(launchOf("cat $HADOOP_CONF_DIR/log4j.properties", nil), "linked")
	c := load()
	var got []string
	for _, name := range c.Names() {
		got = append(got, name+"="+c.Get(name))
	}
	const want = "[copied=hdfs://a&b fs.defaultFS=hdfs://a&b hadoop.rpc.protection=integrity,privacy " +
		"yarn.resourcemanager.scheduler.address=master:1 yarn.web-proxy.address=master:2]"
	if fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
}

func TestS3IsReadWithTheJobsKeysAlone(t *testing.T) {
	r := newRig(t)
	modified := time.Unix(1_700_000_000, 0)
	// The object's content is the access key with which it is asked for.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, credential, _ := strings.Cut(request.Header.Get("Authorization"), "Credential=")
		key, _, _ := strings.Cut(credential, "/")
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, request, "", modified, strings.NewReader(key))
	}))
	defer server.Close()
	r.variables["HADOOP_CONF_DIR"] = filepath.Dir(r.write("site/core-site.xml",
		site("fs.s3a.endpoint="+server.URL, "fs.s3a.access.key=node", "fs.s3a.secret.key=x")))
	r.variables["AWS_ACCESS_KEY_ID"], r.variables["AWS_SECRET_ACCESS_KEY"], r.variables["HOME"] = "node", "x", r.dir
	r.write(".aws/credentials", "[default]\naws_access_key_id=node\naws_secret_access_key=x\n")
	object := &yarnpb.StringLocalResourceMap{Key: new("object"), Value: &yarnpb.LocalResource{
		Resource:  &yarnpb.URL{Scheme: new("s3a"), Host: new("bucket"), File: new("/object")},
		Timestamp: new(modified.UnixMilli()), Type: yarnpb.LocalResourceType_FILE.Enum(),
		Visibility: yarnpb.LocalResourceVisibility_APPLICATION.Enum(),
	}}
	r.wantRefusal(launchOf("cat object", nil, object), "no S3 credentials")
	r.want(launchOf("cat object", []string{"AWS_ACCESS_KEY_ID=variable", "AWS_SECRET_ACCESS_KEY=x"}, object), "variable")
	r.want(launchOf("cat object", nil, object, r.file("job.xml", site("fs.s3a.access.key=setting", "fs.s3a.secret.key=x"))), "setting")
	launch := launchOf("cat object", nil, object)
	secrets := map[string][]byte{"fs.s3a.access.key": []byte("secret"), "fs.s3a.secret.key": []byte("x")}
	launch.Context.Tokens = token.Credentials{Secrets: secrets}.Marshal()
	r.want(launch, "secret")
}
