//go:build integration

package aws

import (
	"encoding/pem"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// inRegion passes on only the requests that are signed for a region.
func inRegion(region string, refuse http.HandlerFunc) peers.S3Hook {
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if signedRegion(r) == region {
			server.ServeHTTP(w, r)
		} else {
			refuse(w, r)
		}
	}
}

func withTLS(t *testing.T) (_ env, certificate string) {
	a := newAccount(t, nil)
	front := server.UnstartedProxy(a.checked(nil))
	front.StartTLS()
	t.Cleanup(front.Close)
	return a.envWithKeys().with("AWS_ENDPOINT_URL_S3", front.URL),
		string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: front.Certificate().Raw}))
}

func TestAJobFinishesExactly(t *testing.T) {
	t.Parallel()
	cluster := startCluster(newSandbox(t), "")
	for name, site := range map[string]func(*testing.T, *harness.Sandbox) env{
		"in another region": func(t *testing.T, _ *harness.Sandbox) env {
			return newAccount(t, inRegion("eu-west-2", func(w http.ResponseWriter, r *http.Request) {
				w.Header().Set("X-Amz-Bucket-Region", "eu-west-2")
				peers.RefuseS3(w, r, http.StatusMovedPermanently, "PermanentRedirect", "Use the bucket's endpoint.")
			})).envWithKeys()
		},
		"in a region that only a message names": func(t *testing.T, _ *harness.Sandbox) env {
			return newAccount(t, inRegion("lab-1", func(w http.ResponseWriter, r *http.Request) {
				peers.RefuseS3(w, r, http.StatusBadRequest, "AuthorizationHeaderMalformed", "the region 'us-east-1' is wrong; expecting 'lab-1'")
			})).envWithKeys()
		},
		"redirected to another host": func(t *testing.T, _ *harness.Sandbox) env {
			a := newAccount(t, nil)
			front := server.Proxy(func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
				w.Header().Set("Location", a.s3.URL+r.URL.RequestURI())
				peers.RefuseS3(w, r, http.StatusTemporaryRedirect, "TemporaryRedirect", "Send it to the other host.")
			})
			t.Cleanup(front.Close)
			return a.envWithKeys().with("AWS_ENDPOINT_URL_S3", front.URL)
		},
		"with a third of its requests throttled": func(t *testing.T, _ *harness.Sandbox) env {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(1, 2))
			return newAccount(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				mu.Lock()
				draw := random.IntN(6)
				mu.Unlock()
				if draw < 2 {
					peers.RefuseS3(w, r, []int{http.StatusServiceUnavailable, http.StatusTooManyRequests}[draw], "SlowDown", "Slow down.")
					return
				}
				server.ServeHTTP(w, r)
			}).envWithKeys()
		},
		"with a private CA in AWS_CA_BUNDLE": func(t *testing.T, s *harness.Sandbox) env {
			variables, certificate := withTLS(t)
			wantText(t, variables.in(s).Run("fs", "ls", "s3://peer/").Stderr, "unknown authority", "AWS_CA_BUNDLE")
			return variables.with("AWS_CA_BUNDLE", s.Write(t.TempDir()+"/ca.pem", certificate))
		},
		"with a private CA in an SSL_CERT_FILE that fits in no variable": func(t *testing.T, s *harness.Sandbox) env {
			variables, certificate := withTLS(t)
			return variables.with("SSL_CERT_FILE", s.Write(t.TempDir()+"/ca.pem", strings.Repeat(certificate, 300)))
		},
		"through a proxy": func(t *testing.T, _ *harness.Sandbox) env {
			a := newAccount(t, nil)
			return a.envWithKeys().with("AWS_ENDPOINT_URL_S3", "http://s3.invalid", "HTTP_PROXY", a.s3.URL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, p := cluster.Sandbox.For(t), newPlace(t)
			site(t, s).in(s).MustRun(wordCount(p)...)
			wantOutput(p, counts)
		})
	}
}

func TestAJobWaitsOutAMinuteOfThrottling(t *testing.T) {
	t.Parallel()
	var refused atomic.Int32
	var until atomic.Pointer[time.Time]
	a := newAccount(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Has("partNumber") {
			until.CompareAndSwap(nil, new(time.Now().Add(time.Minute)))
		}
		if end := until.Load(); end != nil && time.Now().Before(*end) {
			refused.Add(1)
			peers.RefuseS3(w, r, http.StatusServiceUnavailable, "SlowDown", "Please reduce your request rate.")
			return
		}
		server.ServeHTTP(w, r)
	})
	p := newPlace(t)
	a.envWithKeys().in(newSandbox(t)).MustRun(streaming(p, "cat")...) // its task may not fail even once
	wantOutput(p, strings.ReplaceAll(words, "\n", "\t\n"))
	if n := refused.Load(); n == 0 || n > 60 {
		t.Errorf("%d requests came in that minute", n)
	}
}
