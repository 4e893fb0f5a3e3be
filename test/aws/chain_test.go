//go:build integration

package aws

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddle/heddle/test/internal/harness"
)

// A login prepares one source of keys, and returns the variables that lead to it.
type login func(*account, *harness.Sandbox) env

func profile(text string) login {
	return func(a *account, s *harness.Sandbox) env {
		keys := a.issue()
		s.Write("keys #1.json", keysAsJSON(keys, "SessionToken"))
		for _, name := range []string{"login", "my tools/login"} {
			if err := os.Chmod(s.Write(name, "#!/bin/sh\nexec cat \"${1:-keys #1.json}\"\n"), 0o700); err != nil {
				s.T.Fatal(err)
			}
		}
		s.Write("token", webIdentityToken)
		s.Write("home/.aws/config", strings.NewReplacer("DIR", s.Dir, "ROLE", roleARN, "KEYS", fmt.Sprintf(
			"aws_access_key_id = %s\naws_secret_access_key = %s\naws_session_token = %s", keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken),
		).Replace(text))
		return a.env()
	}
}

func webIdentityPod(a *account, s *harness.Sandbox) env {
	return a.env().with("AWS_WEB_IDENTITY_TOKEN_FILE", s.Write("token", webIdentityToken), "AWS_ROLE_ARN", roleARN)
}

func containerPod(a *account, _ *harness.Sandbox) env {
	return a.env().with("AWS_CONTAINER_CREDENTIALS_FULL_URI", a.issuer.URL+"/container", "AWS_CONTAINER_AUTHORIZATION_TOKEN", containerToken)
}

func (l login) with(pairs ...string) login {
	return func(a *account, s *harness.Sandbox) env { return l(a, s).with(pairs...) }
}

func TestEverySourceOfKeys(t *testing.T) {
	t.Parallel()
	file := newPlace(t).Write("file", []byte(words)).String()
	for name, login := range map[string]login{
		"a secret with # and ;":           profile("[default]\nKEYS"),
		"saved on Windows":                profile("\ufeff[default]\r\ncredential_process = \"DIR/login\"\r\n"),
		"a named profile":                 profile("[default]\ncredential_process = false\n[profile lab]\nKEYS").with("AWS_PROFILE", "lab"),
		"defaults mode auto":              profile("[default]\ndefaults_mode = auto\nKEYS").with("AWS_REGION", ""),
		"a process with no argument":      profile("[default]\ncredential_process = DIR/login"),
		"a process in quotes":             profile("[default]\ncredential_process = \"DIR/my tools/login\""),
		"a process with quoted arguments": profile("[default]\ncredential_process = \"DIR/my tools/login\" \"DIR/keys #1.json\""),
		"a process with a shell":          profile("[default]\ncredential_process = sh -c 'true ; DIR/login'"),
		"a role": profile("[default]\nrole_arn = ROLE\nsource_profile = base\n" +
			"[profile base]\naws_access_key_id = " + sourceAccessKey + "\naws_secret_access_key = secret"),
		"web identity":           profile("[default]\nrole_arn = ROLE\nweb_identity_token_file = DIR/token"),
		"a profile inside a pod": profile("[default]\nKEYS").with("AWS_WEB_IDENTITY_TOKEN_FILE", "absent", "AWS_ROLE_ARN", roleARN),
		"SSO":                    (*account).signIn,
		"a pod's token":          login(webIdentityPod).with("HEDDLE_S3_CREDENTIALS", "instance"),
		"a container's endpoint": login(containerPod).with("HEDDLE_S3_CREDENTIALS", "instance"),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSandbox(t)
			if got := login(newAccount(t, nil), s).in(s).MustRun("fs", "cat", file).Stdout; got != words {
				t.Errorf("read %q", got)
			}
		})
	}
}

// The account's mock stands for the instance metadata too, and fails the test if it is asked.
func TestNoKeysAreTakenUnaskedAndBadSourcesAreNamed(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		login login
		want  string
	}{
		"nothing":                {profile("").with("AWS_DEFAULTS_MODE", "auto", "AWS_REGION", ""), "no S3 credentials"},
		"only a region":          {profile("[default]\nregion = eu-west-1\ndefaults_mode = auto"), "no S3 credentials"},
		"a role with no source":  {profile("[default]\nrole_arn = ROLE"), "no S3 credentials"},
		"a pod's token":          {webIdentityPod, "HEDDLE_S3_CREDENTIALS"},
		"a container's endpoint": {containerPod, "HEDDLE_S3_CREDENTIALS"},
		"a failing process":      {profile("[default]\ncredential_process = false"), "credential_process"},
		"a garbled process":      {profile("[default]\ncredential_process = echo hunter2"), "did not print the JSON"},
		"a mistyped profile":     {profile("[default]\nKEYS").with("AWS_PROFILE", "typo"), `"typo"`},
		"a missing token":        {profile("[default]\nrole_arn = ROLE\nweb_identity_token_file = DIR/absent.jwt"), "absent.jwt"},
		"a role with MFA": {
			profile("[default]\nrole_arn = ROLE\nmfa_serial = device\nsource_profile = base\n[profile base]\nKEYS"), "mfa_serial",
		},
		"a missing CA bundle": {profile("[default]\nca_bundle = DIR/absent.pem\nKEYS"), "absent.pem"},
	} {
		t.Run(name, func(t *testing.T) {
			s, a := newSandbox(t), newAccount(t, nil)
			variables := test.login(a, s)
			issued := a.issued()
			result := variables.in(s).Run("fs", "ls", "s3://peer/")
			wantText(t, result.Stderr, test.want)
			if result.Code != 1 || a.issued() != issued || strings.Contains(result.Stderr, "hunter2") {
				t.Errorf("%d keys were handed out: %v", a.issued()-issued, result)
			}
		})
	}
}

func TestAJobThatDoesNotTouchS3ReadsNoAWSSettings(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	broken := newAccount(t, nil).env().with("AWS_PROFILE", "typo", "AWS_CA_BUNDLE", "absent.pem", "AWS_DEFAULTS_MODE", "wrong")
	broken.in(s).MustRun("mr", "wordcount", "--reducers", "1", s.Write("in", words), "out")
	if got := s.Parts("out"); got != counts {
		t.Errorf("the output is %q", got)
	}
}

func TestExpiredKeysAreNotShipped(t *testing.T) {
	t.Parallel()
	s, a := newSandbox(t), newAccount(t, nil)
	a.setLifetime(-time.Minute)
	for _, variables := range []env{
		profile("[default]\ncredential_process = DIR/login")(a, s),
		a.envWithKeys().with("AWS_CREDENTIAL_EXPIRATION", "2020-01-01T00:00:00Z"),
	} {
		result := variables.in(s).Run(wordCount(newPlace(t))...)
		wantText(t, result.Stderr, "the credentials expired at 20")
		if result.Code == 0 || strings.Contains(result.Stderr, "Submitted") {
			t.Error(result)
		}
	}
}

func TestAPodsRoleReachesTheTasksThatAskForIt(t *testing.T) {
	t.Parallel()
	s, a := newSandbox(t), newAccount(t, nil)
	pod := webIdentityPod(a, s)
	// Should the role not arrive, a task asks the mock for instance metadata, and nothing else.
	nodeSettings := fmt.Sprintf("shareCloudRole: true\nenvironment: %s", must(json.Marshal(a.services()))(t))
	cluster := startCluster(pod.in(s), nodeSettings)
	// The submitter is in another pod.
	submitter := containerPod(a, s).with("AWS_WEB_IDENTITY_TOKEN_FILE", "", "AWS_ROLE_ARN", "")
	for source, want := range map[string]string{"instance": "role=" + roleARN + " keys=0\t\n", "client": "role= keys=1\t\n"} {
		p := newPlace(t)
		script := s.Write(filepath.Join(source, "show.sh"), `echo "role=$AWS_ROLE_ARN keys=$(echo "$HEDDLE_STORES" | grep -c '"secret"')"`)
		submitter.with("HEDDLE_S3_CREDENTIALS", source).in(cluster.Sandbox).MustRun(streaming(p, "sh "+script)...)
		wantOutput(p, want)
	}
}
