//go:build integration

// Package kerberos tests Heddle against a real KDC and two HDFS clusters that demand Kerberos.
package kerberos

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/hdfs"
	"github.com/heddle/heddle/internal/storage/multistore"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// renewalInterval is how long a token of the strict cluster lasts unless it is renewed.
const renewalInterval = 20 * time.Second

var (
	dir string
	kdc *peers.KDC
	// strict demands privacy of RPC, and encrypts all transfers. lenient lets the client choose both levels.
	strict, lenient *peers.HDFS
)

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	// Several tests mostly wait for a token to expire.
	if err := flag.Set("test.parallel", "6"); err != nil {
		return err
	}
	ctx := context.Background()
	if dir, err = os.MkdirTemp("", "heddle-kerberos-"); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if kdc, err = peers.StartKDC(ctx, filepath.Join(dir, "kdc")); err != nil {
		return err
	}
	defer kdc.Close()
	for _, name := range []string{"ada", "grace", "airflow", "heddle/localhost"} {
		err := cmp.Or(kdc.AddPrincipal(ctx, name, keytabOf(name), "+requires_preauth"), kdc.Kinit(ctx, name, keytabOf(name), cacheOf(name)))
		if err != nil {
			return err
		}
	}
	var starting sync.WaitGroup
	var strictErr, lenientErr error
	starting.Go(func() { strict, strictErr = startStrict(ctx) })
	starting.Go(func() {
		const all = "authentication,integrity,privacy"
		lenient, lenientErr = startHDFS(ctx, "lenient", map[string]string{"hadoop.rpc.protection": all, "dfs.data.transfer.protection": all})
	})
	starting.Wait()
	for _, h := range []*peers.HDFS{strict, lenient} {
		if h != nil {
			defer h.Close()
		}
	}
	if err := errors.Join(strictErr, lenientErr); err != nil {
		return err
	}
	harness.Main(m)
	return nil
}

func startStrict(ctx context.Context) (*peers.HDFS, error) {
	hadoop, err := peers.InstallHadoop(ctx)
	if err != nil {
		return nil, err
	}
	keys := "jceks://file" + filepath.Join(dir, "keys.jceks")
	makeKey := hadoop.Java(ctx, "org.apache.hadoop.crypto.key.KeyShell", "create", "zone", "-provider", keys)
	if output, err := makeKey.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("make a key: %w\n%s", err, output)
	}
	return startHDFS(ctx, "strict", map[string]string{
		"hadoop.rpc.protection":                        "privacy",
		"dfs.encrypt.data.transfer":                    "true",
		"dfs.encrypt.data.transfer.algorithm":          "rc4",
		"dfs.encrypt.data.transfer.cipher.suites":      "AES/CTR/NoPadding",
		"dfs.namenode.delegation.token.renew-interval": fmt.Sprint(renewalInterval.Milliseconds()),
		"hadoop.security.key.provider.path":            keys,
		"hadoop.proxyuser.airflow.hosts":               "*",
		"hadoop.proxyuser.airflow.users":               "ada",
	})
}

func startHDFS(ctx context.Context, name string, properties map[string]string) (*peers.HDFS, error) {
	h, err := peers.StartSecureHDFS(ctx, filepath.Join(dir, name), kdc, properties)
	if err != nil {
		return nil, err
	}
	if output, err := h.Hadoop.Java(ctx, "testdata/Setup.java", "ada", "grace", "heddle").CombinedOutput(); err != nil {
		return h, fmt.Errorf("set up %s: %w\n%s", name, err, output)
	}
	return h, nil
}

func keytabOf(name string) string { return filepath.Join(dir, strings.Split(name, "/")[0]+".keytab") }
func cacheOf(name string) string  { return filepath.Join(dir, strings.Split(name, "/")[0]+".cache") }

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An env is the variables of somebody who uses a cluster.
type env map[string]string

// nobody has the configuration, and no ticket.
func nobody(h *peers.HDFS) env {
	return env{"HADOOP_CONF_DIR": h.Hadoop.ConfDir, "KRB5_CONFIG": kdc.Conf, "KRB5CCNAME": cacheOf("nobody")}
}

func afterKinit(h *peers.HDFS, name string) env {
	return nobody(h).with("KRB5CCNAME", "FILE:"+cacheOf(name))
}
func withKeytab(h *peers.HDFS, name string) env { return nobody(h).with("KRB5KEYTAB", keytabOf(name)) }

func (e env) with(name, value string) env {
	e = maps.Clone(e)
	e[name] = value
	return e
}

func (e env) in(s *harness.Sandbox) *harness.Sandbox {
	for name, value := range e {
		s = s.WithEnv(name + "=" + value)
	}
	return s
}

// store takes properties as names and values in turn.
func (e env) store(t *testing.T, properties ...string) *hdfs.Store {
	t.Helper()
	set := map[string]string{}
	for pair := range slices.Chunk(properties, 2) {
		set[pair[0]] = pair[1]
	}
	stores := multistore.New(func(name string) string { return e[name] }).WithProperties(set)
	t.Cleanup(func() { _ = stores.Close() })
	return must(stores.For(at("/")))(t).(*hdfs.Store)
}

// at returns a path in either cluster.
func at(name string) storage.Path {
	root, _ := storage.Parse("hdfs://" + peers.NameService)
	return root.Join(name)
}

// fresh returns an unused path in a user's home.
func fresh(user string) storage.Path { return at("/user").Join(user, rand.Text()) }

// newSandbox builds with the tags of the other stores' tests, whose compiled packages it then shares.
func newSandbox(t *testing.T) *harness.Sandbox { return harness.New(t, "faults") }

func wantFailure(t *testing.T, result harness.Result, text string) {
	t.Helper()
	if result.Code == 0 || !strings.Contains(strings.ToLower(result.Stdout+result.Stderr), strings.ToLower(text)) {
		t.Errorf("want a failure that says %q, got %v", text, result)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("want an error that says %q, got %v", text, err)
	}
}
