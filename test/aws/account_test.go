//go:build integration

package aws

import (
	"crypto/rand"
	"crypto/sha1"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

const (
	roleARN          = "arn:aws:iam::111122223333:role/analyst"
	webIdentityToken = "the-web-identity-token"
	containerToken   = "the-container-token"
	ssoAccessToken   = "the-sso-access-token"
	ssoRefreshToken  = "the-sso-refresh-token"
	sourceAccessKey  = "THESOURCEKEY"
)

// An account hands out temporary keys as STS, SSO and a container's endpoint do,
// and has an S3 endpoint that takes only those. Keys stop working when the test
// says so, not by the clock, so that a slow machine changes nothing.
type account struct {
	t      *testing.T
	issuer *httptest.Server
	s3     *peers.S3Proxy

	mu       sync.Mutex
	lifetime time.Duration
	keys     map[string]aws.Credentials
	expired  map[string]bool
}

// newAccount's hook, if any, sees the requests whose keys and signature are good.
func newAccount(t *testing.T, hook peers.S3Hook) *account {
	a := &account{t: t, lifetime: time.Hour, keys: map[string]aws.Credentials{}, expired: map[string]bool{}}
	a.issuer, a.s3 = httptest.NewServer(http.HandlerFunc(a.serveKeys)), server.Proxy(a.checked(hook))
	t.Cleanup(a.issuer.Close)
	t.Cleanup(a.s3.Close)
	return a
}

// services sends every AWS service to the mock, the instance metadata too. The
// mock is also the proxy, so that a request for AWS itself stays on loopback and fails the test.
func (a *account) services() env {
	return env{
		"AWS_ENDPOINT_URL": a.issuer.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT": a.issuer.URL,
		"HTTPS_PROXY": a.issuer.URL, "NO_PROXY": "localhost",
	}
}

// env has no keys.
func (a *account) env() env {
	return a.services().with("AWS_ENDPOINT_URL_S3", a.s3.URL, "AWS_REGION", "us-east-1")
}

// envWithKeys has new keys in its variables.
func (a *account) envWithKeys() env {
	keys := a.issue()
	return a.env().with("AWS_ACCESS_KEY_ID", keys.AccessKeyID, "AWS_SECRET_ACCESS_KEY", keys.SecretAccessKey,
		"AWS_SESSION_TOKEN", keys.SessionToken)
}

func (a *account) issue() aws.Credentials {
	a.mu.Lock()
	defer a.mu.Unlock()
	keys := aws.Credentials{
		AccessKeyID: rand.Text(), SecretAccessKey: "a#b;" + rand.Text(), SessionToken: rand.Text(), Expires: time.Now().Add(a.lifetime).UTC(),
	}
	a.keys[keys.AccessKeyID] = keys
	return keys
}

// setLifetime returns the keys that were handed out before.
func (a *account) setLifetime(lifetime time.Duration) (earlier []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lifetime = lifetime
	for id := range a.keys {
		earlier = append(earlier, id)
	}
	return earlier
}

func (a *account) issued() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.keys)
}

func (a *account) expire(ids ...string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, id := range ids {
		a.expired[id] = true
	}
}

func (a *account) serveKeys(w http.ResponseWriter, r *http.Request) {
	switch action := r.FormValue("Action"); {
	case action == "AssumeRole" && strings.Contains(r.Header.Get("Authorization"), sourceAccessKey) && r.FormValue("RoleArn") == roleARN,
		action == "AssumeRoleWithWebIdentity" && r.FormValue("WebIdentityToken") == webIdentityToken && r.FormValue("RoleArn") == roleARN:
		k := a.issue()
		fmt.Fprintf(w, "<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>"+
			"<SessionToken>%s</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>",
			action, k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.Expires.Format(time.RFC3339))
	case r.URL.Path == "/token":
		fmt.Fprintf(w, `{"accessToken": %q, "expiresIn": 3600, "refreshToken": %q}`, ssoAccessToken, ssoRefreshToken)
	case r.URL.Path == "/federation/credentials" && r.Header.Get("X-Amz-Sso_bearer_token") == ssoAccessToken:
		k := a.issue()
		fmt.Fprintf(w, `{"roleCredentials": {"accessKeyId": %q, "secretAccessKey": %q, "sessionToken": %q, "expiration": %d}}`,
			k.AccessKeyID, k.SecretAccessKey, k.SessionToken, k.Expires.UnixMilli())
	case r.URL.Path == "/container" && r.Header.Get("Authorization") == containerToken:
		fmt.Fprint(w, keysAsJSON(a.issue(), "Token"))
	default:
		a.t.Errorf("nothing should have asked for %s%s %s", r.Host, r.URL.Path, action)
		w.WriteHeader(http.StatusBadRequest)
	}
}

func keysAsJSON(k aws.Credentials, tokenField string) string {
	return fmt.Sprintf(`{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": %q, %q: %q, "Expiration": %q}`,
		k.AccessKeyID, k.SecretAccessKey, tokenField, k.SessionToken, k.Expires.Format(time.RFC3339))
}

// signIn leaves in a new home folder what "aws sso login" does, with an access token that needs refreshing.
func (a *account) signIn(s *harness.Sandbox) env {
	home := s.T.TempDir()
	s.Write(filepath.Join(home, ".aws/config"), "[profile work]\nsso_session = corp\nsso_account_id = 111122223333\nsso_role_name = analyst\n"+
		"[sso-session corp]\nsso_region = us-east-1\nsso_start_url = https://corp.invalid/start\n")
	s.Write(filepath.Join(home, fmt.Sprintf(".aws/sso/cache/%x.json", sha1.Sum([]byte("corp")))), fmt.Sprintf(
		`{"accessToken": "old", "expiresAt": "2020-01-01T00:00:00Z", "refreshToken": %q, "clientId": "id", "clientSecret": "secret"}`,
		ssoRefreshToken))
	return a.env().with("HOME", home, "AWS_PROFILE", "work")
}

var authorization = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/.*SignedHeaders=([^,]+),`)

func signedRegion(r *http.Request) string {
	return authorization.FindStringSubmatch(r.Header.Get("Authorization"))[2]
}

// checked refuses what S3 would, and signs the rest anew for the real server.
func (a *account) checked(hook peers.S3Hook) peers.S3Hook {
	return func(w http.ResponseWriter, r *http.Request, behind http.Handler) {
		resigned := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("X-Amz-Security-Token")
			sign(r, aws.Credentials{AccessKeyID: server.AccessKey, SecretAccessKey: server.SecretKey}, "us-east-1")
			behind.ServeHTTP(w, r)
		})
		switch status, code := a.judge(r); {
		case code != "":
			peers.RefuseS3(w, r, status, code, "The keys were refused.")
		case hook != nil:
			hook(w, r, resigned)
		default:
			resigned(w, r)
		}
	}
}

func (a *account) judge(r *http.Request) (status int, code string) {
	parts := authorization.FindStringSubmatch(r.Header.Get("Authorization"))
	if parts == nil {
		return http.StatusForbidden, "AccessDenied"
	}
	a.mu.Lock()
	keys, expired := a.keys[parts[1]], a.expired[parts[1]]
	a.mu.Unlock()
	again := r.Clone(r.Context())
	again.Header = http.Header{}
	for name := range strings.SplitSeq(parts[3], ";") {
		if name != "host" && name != "content-length" {
			again.Header.Set(name, r.Header.Get(name))
		}
	}
	sign(again, keys, parts[2])
	switch {
	case again.Header.Get("Authorization") != r.Header.Get("Authorization"):
		return http.StatusForbidden, "SignatureDoesNotMatch"
	case expired:
		return http.StatusBadRequest, "ExpiredToken"
	}
	return http.StatusOK, ""
}

func sign(r *http.Request, keys aws.Credentials, region string) {
	at, _ := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	r.Header.Del("Connection") // the proxy drops it
	_ = v4.NewSigner().SignHTTP(r.Context(), keys, r, r.Header.Get("X-Amz-Content-Sha256"), "s3", region, at,
		func(o *v4.SignerOptions) { o.DisableURIPathEscaping = true })
}
