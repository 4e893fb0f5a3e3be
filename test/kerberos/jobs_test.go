//go:build integration

package kerberos

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/api"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/test/internal/harness"
)

// newInput stores a file with the command line, and returns its path.
func newInput(s *harness.Sandbox, user, text string) string {
	in := fresh(user)
	s.MustRun("fs", "put", s.Write(in.Base(), text), in.String())
	return in.String()
}

func wantOutput(s *harness.Sandbox, out storage.Path, want string) {
	s.T.Helper()
	if got := s.MustRun("fs", "cat", out.Join("part-*").String()).Stdout; got != want {
		s.T.Errorf("%s has %q, want %q", out, got, want)
	}
}

// streaming is a job with one mapper, a shell script, and no reducer.
func streaming(s *harness.Sandbox, in string, out storage.Path, script string) []string {
	return []string{
		"mr", "streaming", "-D", "mapreduce.job.maps=1", "-numReduceTasks", "0",
		"-input", in, "-output", out.String(), "-mapper", "sh " + s.Write(out.Base(), script),
	}
}

// awaitCancelled waits until the strict NameNode has forgotten a token, which it says otherwise than that one has expired.
func awaitCancelled(t *testing.T, s *harness.Sandbox, token string) {
	s.Await("the token to be cancelled", func() bool {
		store := nobody(strict).with("HADOOP_TOKEN", token).store(t)
		defer store.Close()
		err := store.CheckLogin(t.Context())
		return err != nil && strings.Contains(err.Error(), "can't be found in cache")
	})
}

func TestKerberosKeepsTwoUsersApart(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	c := withKeytab(strict, "heddle").in(s).StartDev(harness.DevOptions{
		NodeMemory: "4GiB", NodeCPUs: "4", RMSettings: "store: " + fresh("heddle").String(),
	})
	s = s.WithEnv("HEDDLE_CLUSTER=" + c.ClientFile())
	users := map[string]env{"ada": afterKinit(strict, "ada"), "grace": withKeytab(strict, "grace")}
	inputs := map[string]string{}
	for user, e := range users {
		inputs[user] = newInput(e.in(s), user, user+" was "+user+"\n")
	}
	for user, other := range map[string]string{"ada": "grace", "grace": "ada"} {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			// Under Kerberos, the name that a client claims counts for nothing.
			s := users[user].with("HADOOP_USER_NAME", other).in(s.For(t))
			wantFailure(t, s.Run("fs", "cat", inputs[other]), "permission denied")
			wantFailure(t, s.Run("mr", "wordcount", inputs[other], fresh(user).String()), "permission denied")

			counts := fresh(user)
			if result := s.MustRun("mr", "wordcount", "--reducers=1", inputs[user], counts.String()); strings.Contains(result.Stderr, "token") {
				t.Errorf("a warning about tokens: %v", result)
			}
			wantOutput(s, counts, user+"\t2\nwas\t1\n")
			if owner := must(users[user].store(t).Stat(t.Context(), counts.Join("_SUCCESS")))(t).Owner; owner != user {
				t.Errorf("the output belongs to %s", owner)
			}

			out := fresh(user)
			s.MustRun(streaming(s, inputs[user], out, fmt.Sprintf(`
				tr ' ' _
				%[1]s fs cat %[2]s | tr ' ' -
				%[1]s fs cat %[3]s 2>&1 | grep -ci 'permission denied'
				env | grep -c '^KRB5'
				true`, s.Binary, inputs[user], inputs[other]))...)
			wantOutput(s, out, fmt.Sprintf("%[1]s_was_%[1]s\t\n%[1]s-was-%[1]s\t\n1\t\n0\t\n", user))
		})
	}
	t.Run("proxy", func(t *testing.T) {
		t.Parallel()
		airflow := withKeytab(strict, "airflow")
		s := newSandbox(t)
		wantFailure(t, airflow.in(s).Run("fs", "cat", inputs["ada"]), "permission denied")
		wantFailure(t, airflow.with("HADOOP_PROXY_USER", "grace").in(s).Run("fs", "cat", inputs["grace"]), "not allowed to impersonate grace")
		s, out := airflow.with("HADOOP_PROXY_USER", "ada").in(s), fresh("ada")
		s.MustRun("mr", "wordcount", "--reducers=1", inputs["ada"], out.String())
		wantOutput(s, out, "ada\t2\nwas\t1\n")
	})
	t.Run("doctor", func(t *testing.T) {
		t.Parallel()
		report := users["ada"].in(s.For(t)).MustRun("doctor").Stdout
		if !strings.Contains(report, "ada@HEDDLE.TEST at hdfs://peer") || strings.Contains(report, "cannot renew") {
			t.Error(report)
		}
	})
}

// A longJob has a task that notes its token, waits to be let go, and then logs in anew.
type longJob struct {
	*harness.Sandbox
	args []string
	out  storage.Path
}

func newLongJob(s *harness.Sandbox) longJob {
	j := longJob{Sandbox: s, out: fresh("ada")}
	in := newInput(s, "ada", "late\n")
	j.args = streaming(s, in, j.out, fmt.Sprintf(`
		cd %s
		printf %%s "$HADOOP_TOKEN" >token.new && mv token.new token
		until [ -e go ]; do sleep 0.2; done
		cat >/dev/null
		%s fs cat %s`, s.Dir, s.Binary, in))
	return j
}

func (j longJob) awaitToken() string {
	j.Await("the task to start", func() bool { return j.Exists("token") })
	return j.Read("token")
}

// outlastRenewal returns when every earlier renewal has run out, as a token shows that is got now and never renewed.
func outlastRenewal(t *testing.T, s *harness.Sandbox) {
	witness := tokenOf(t, afterKinit(strict, "ada").store(t))
	s.Await("a token that nobody renews to expire", func() bool {
		time.Sleep(time.Second) // Each look is a login.
		store := nobody(strict).with("HADOOP_TOKEN", witness).store(t)
		defer store.Close()
		err := store.CheckLogin(t.Context())
		return err != nil && strings.Contains(err.Error(), "the delegation token has expired")
	})
}

func TestKerberosDetachedJobOutlivesItsTokenAndTheLeader(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	c := withKeytab(strict, "heddle").in(s).StartDev(harness.DevOptions{ResourceManagers: 3})
	job := newLongJob(afterKinit(strict, "ada").in(s).WithEnv("HEDDLE_CLUSTER=" + c.ClientFile()))
	id := job.Detach(job.args...)
	token := job.awaitToken()
	c.Kill(c.Leader())
	outlastRenewal(t, s)
	job.Write("go", "")
	if app := c.AwaitApp(id, "the job to end", api.Ended); !api.Succeeded(app) {
		t.Fatal(app)
	}
	wantOutput(job.Sandbox, job.out, "late\t\n")
	awaitCancelled(t, s, token)
}

func TestKerberosClientRenewsWhatTheClusterCannot(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	c := s.StartDev(harness.DevOptions{})
	job := newLongJob(afterKinit(strict, "ada").in(c.Sandbox))
	client := job.Start(job.args...)
	client.AwaitStderr("renewed only while this command runs")
	token := job.awaitToken()
	if report := job.MustRun("doctor").Stdout; !strings.Contains(report, "cannot renew the tokens") {
		t.Error(report)
	}
	outlastRenewal(t, s)
	job.Write("go", "")
	client.MustSucceed()
	wantOutput(job.Sandbox, job.out, "late\t\n")
	awaitCancelled(t, s, token)
}

func TestKerberosEmbeddedJobOutlivesItsToken(t *testing.T) {
	t.Parallel()
	job := newLongJob(afterKinit(strict, "ada").in(newSandbox(t)))
	client := job.Start(job.args...)
	token := job.awaitToken()
	outlastRenewal(t, job.Sandbox)
	job.Write("go", "")
	client.MustSucceed()
	wantOutput(job.Sandbox, job.out, "late\t\n")
	awaitCancelled(t, job.Sandbox, token)
}

// A workflow tool gives its token to one job after another.
func TestKerberosJobLeavesAGivenTokenValid(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	file := s.Path("tokens")
	hadoop := lenient.Hadoop
	hadoop.TicketCache = cacheOf("ada")
	if output, err := hadoop.Java(t.Context(), "org.apache.hadoop.hdfs.tools.DelegationTokenFetcher", file).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	s = nobody(lenient).with("HADOOP_TOKEN_FILE_LOCATION", file).in(s)
	s.MustRun("hadoop", "install", "dropin")
	s.WithBinary(s.Path("dropin/bin/hadoop")).MustRun("fs", "-put", s.Write("words", "a a\n"), "relative")
	out := fresh("ada")
	s.MustRun("mr", "wordcount", "--reducers=1", at("/user/ada/relative").String(), out.String())
	wantOutput(s, out, "a\t2\n")
}

func TestKerberosTaskCanRunHadoopItself(t *testing.T) {
	t.Parallel()
	s, out := afterKinit(lenient, "ada").in(newSandbox(t)), fresh("ada")
	in := newInput(s, "ada", "read_by_java\n")
	command := "'" + strings.Join(lenient.Hadoop.FS(t.Context(), "-cat", in).Args, "' '") + "'"
	s.MustRun(streaming(s, in, out, "cat >/dev/null; "+command)...)
	wantOutput(s, out, "read_by_java\t\n")
}

func TestKerberosTokenForAListedNameService(t *testing.T) {
	t.Parallel()
	s := afterKinit(lenient, "ada").in(newSandbox(t))
	in := newInput(s, "ada", "listed\n")
	s.MustRun("mr", "streaming", "-D", "fs.defaultFS=file:///", "-D", "mapreduce.job.hdfs-servers="+at("/").String(),
		"-D", "mapreduce.job.maps=1", "-numReduceTasks", "0", "-input", s.Write("in", "\n"), "-output", "out", "-mapper", s.Binary+" fs cat "+in)
	if got := s.Output("out"); got != "listed\t\n" {
		t.Errorf("got %q", got)
	}
}

func TestKerberosIsNotNeededForLocalFiles(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	s.Write("in", "a\n")
	for name, e := range map[string]env{"no-ticket": nobody(strict), "expired": expired(t, s)} {
		e.in(s).MustRun("mr", "wordcount", "in", name)
		if got := s.Output(name); got != "a\t1\n" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
