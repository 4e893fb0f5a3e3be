//go:build integration

package aws

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/internal/harness"
)

// streaming writes an input, and returns the arguments of a job with one map and no reducer.
func streaming(p storagetest.Place, mapper string, options ...string) []string {
	return slices.Concat([]string{"mr", "streaming", "-D", "mapreduce.job.maps=1", "-D", "mapreduce.map.maxattempts=1"}, options, []string{
		"-input", p.Write("in", []byte(words)).String(), "-output", p.Dir.Join("out").String(), "-reducer", "NONE", "-mapper", mapper,
	})
}

// outliveKeys starts a job whose mapper waits, and expires all keys that the job
// has had by then. The mapper reads the input once more with a command of its
// own, once it is released, and leaves its environment in a file. With a submit
// key, the client dies and the command is run again.
func outliveKeys(s *harness.Sandbox, p storagetest.Place, options ...string) (job *harness.Command, release func()) {
	a, dir := newAccount(p.T, nil), p.TempDir()
	a.setLifetime(20 * time.Second)
	// The new keys may still be on their way from the client at the release.
	script := s.Write(dir+"/map.sh", fmt.Sprintf("cd %q\nenv >env\ntouch started\nuntil [ -e go ] && %q fs cat %q; do sleep 0.1; done\n",
		dir, s.Binary, p.Dir.Join("in")))
	user, args := a.signIn(s).in(s), streaming(p, "sh "+script, options...)
	job = user.Start(args...)
	job.Await("the mapper's start", func() bool { return s.Exists(dir + "/started") })
	keyed := slices.Contains(options, "--submit-key")
	if keyed {
		job.Signal(syscall.SIGKILL)
		job.Wait()
	}
	earlier := a.setLifetime(time.Hour)
	if keyed {
		job = user.Start(args...)
	}
	job.Await("new keys", func() bool { return a.issued() > len(earlier) })
	a.expire(earlier...)
	if seen := s.Read(dir + "/env"); strings.Contains(seen, "the-sso") || strings.Contains(seen, "AWS_PROFILE") {
		p.Errorf("the task has more than keys:\n%s", seen)
	}
	return job, func() { s.Write(dir+"/go", "") }
}

func TestAJobOutlivesItsKeysWhileItsClientWaits(t *testing.T) {
	t.Parallel()
	cluster := startCluster(newSandbox(t), "")
	want := strings.ReplaceAll(words, "\n", "\t\n")
	for name, options := range map[string][]string{
		"the first ApplicationMaster": nil,
		"its successor":               {"-D", "heddle.faults.crash=listed"},
		"a second client":             {"--submit-key", "nightly"},
		"embedded":                    {"--local"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlace(t)
			job, release := outliveKeys(cluster.Sandbox.For(t), p, options...)
			release()
			if stderr := job.MustSucceed().Stderr; strings.Contains(stderr, "S3 keys") {
				t.Errorf("there was nothing to warn of:\n%s", stderr)
			}
			wantOutput(p, want)
		})
	}
	t.Run("the attempt that cleans up", func(t *testing.T) {
		t.Parallel()
		p := newPlace(t)
		job, _ := outliveKeys(cluster.Sandbox.For(t), p)
		if len(must(p.Store.List(t.Context(), p.Dir))(t)) < 2 {
			t.Fatal("the job has written nothing to clean up")
		}
		job.Signal(syscall.SIGINT)
		wantText(t, job.Wait().Stderr, "was killed")
		p.WantFiles(map[string]string{"in": words})
	})
	t.Run("a detached job is told", func(t *testing.T) {
		t.Parallel()
		c, p, a := cluster.For(t), newPlace(t), newAccount(t, nil)
		result := a.signIn(c.Sandbox).in(c.Sandbox).MustRun(wordCount(p, "--detach")...)
		wantText(t, result.Stderr, "S3 keys expire at 20", "A detached job gets no new ones")
		c.AwaitApp(strings.TrimSpace(result.Stdout), "its end", func(app *heddlev1.Application) bool { return app.GetEnded() != nil })
		wantOutput(p, counts)
	})
	t.Run("a job with keys in variables is told", func(t *testing.T) {
		t.Parallel()
		expiry := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
		variables := newAccount(t, nil).envWithKeys().with("AWS_CREDENTIAL_EXPIRATION", expiry)
		wantText(t, variables.in(cluster.Sandbox.For(t)).MustRun(wordCount(newPlace(t))...).Stderr, "S3 keys expire at "+expiry)
	})
}

func TestServicesRefreshTheKeysOfTheClusterStore(t *testing.T) {
	t.Parallel()
	s, a := newSandbox(t), newAccount(t, nil)
	variables := profile("[default]\ncredential_process = DIR/login \"DIR/keys #1.json\"")(a, s)
	store := "store: " + newPlace(t).Dir.String()
	cluster := variables.in(s).StartDev(harness.DevOptions{RMSettings: store, NodeSettings: store})
	earlier := a.setLifetime(time.Hour)
	s.Write("keys #1.json", keysAsJSON(a.issue(), "SessionToken"))
	a.expire(earlier...)
	cluster.MustRun("mr", "wordcount", "--reducers", "1", s.Write("in", words), "out")
	if got := s.Parts("out"); got != counts {
		t.Errorf("the output is %q", got)
	}
}

func TestKeysThatAnotherProgramRewritesAreReadAgain(t *testing.T) {
	t.Parallel()
	a, name := newAccount(t, nil), t.TempDir()+"/credentials"
	rewrite := func() string {
		k := a.issue()
		if err := os.WriteFile(name, fmt.Appendf(nil, "[default]\naws_access_key_id=%s\naws_secret_access_key=%s\naws_session_token=%s\n",
			k.AccessKeyID, k.SecretAccessKey, k.SessionToken), 0o600); err != nil {
			t.Fatal(err)
		}
		return k.AccessKeyID
	}
	first := rewrite()
	p := a.env().with("AWS_SHARED_CREDENTIALS_FILE", name).view(newPlace(t), nil)
	file := p.Write("file", nil)
	second := rewrite()
	a.expire(first)
	must(p.Store.Stat(t.Context(), file))(t) // the refusal of a HEAD does not say why
	a.expire(second)
	if _, err := p.Store.Stat(t.Context(), file); !errors.Is(err, storage.ErrCredentialsExpired) {
		t.Errorf("with no new keys: %v", err)
	}
}
