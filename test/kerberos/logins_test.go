//go:build integration

package kerberos

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/hadoop/ipc/token"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/hdfs"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/internal/harness"
	"github.com/heddle/heddle/test/internal/peers"
)

// tokenOf returns a value for HADOOP_TOKEN.
func tokenOf(t *testing.T, store *hdfs.Store) string {
	return token.Encode(store.Aliases(must(store.NewToken(t.Context(), store.Renewer()))(t)))
}

// expired returns ada's environment once her ticket has run out.
func expired(t *testing.T, s *harness.Sandbox) env {
	cache := s.Path("expired.cache")
	check(t, kdc.Kinit(t.Context(), "ada", keytabOf("ada"), cache, "-l", "2s"))
	e := nobody(strict).with("KRB5CCNAME", cache)
	s.Await("the ticket to expire", func() bool { return e.in(s).WithBinary("klist").Run("-s").Code != 0 })
	return e
}

func wantRoundTrip(t *testing.T, store *hdfs.Store, user string) {
	t.Helper()
	file, data := fresh(user), storagetest.Noise(peers.BlockSize+70001)
	check(t, storage.WriteFile(t.Context(), store, file, data))
	if !bytes.Equal(must(storage.ReadFile(t.Context(), store, file))(t), data) {
		t.Error("the file came back changed")
	}
}

func TestKerberosStoreConformsWithPrivacy(t *testing.T) {
	t.Parallel()
	storagetest.Run(t, afterKinit(strict, "ada").store(t), at("/user/ada"))
}

func TestKerberosAtEachLevelOfProtection(t *testing.T) {
	t.Parallel()
	for _, level := range []string{"authentication", "integrity", "privacy"} {
		t.Run(level, func(t *testing.T) {
			t.Parallel()
			properties := []string{"hadoop.rpc.protection", level, "dfs.data.transfer.protection", level}
			withTicket := afterKinit(lenient, "ada").store(t, properties...)
			withToken := nobody(lenient).with("HADOOP_TOKEN", tokenOf(t, withTicket)).store(t, properties...)
			for _, store := range []*hdfs.Store{withTicket, withToken} {
				wantRoundTrip(t, store, "ada")
				// Neither this request nor its answer fits in one wrapped piece.
				_, err := store.Stat(t.Context(), at("/user/grace").Join(strings.Repeat("x", 200<<10)))
				wantError(t, err, "permission denied")
			}
		})
	}
}

func TestKerberosRefusesALevelThatTheServerLacks(t *testing.T) {
	t.Parallel()
	ada := afterKinit(strict, "ada")
	for _, e := range []env{ada, nobody(strict).with("HADOOP_TOKEN", tokenOf(t, ada.store(t)))} {
		err := e.store(t, "hadoop.rpc.protection", "authentication,integrity").CheckLogin(t.Context())
		wantError(t, err, "hadoop.rpc.protection does not suit")
		wantError(t, err, "offers [privacy]")
	}
}

func TestKerberosWithEachKindOfKey(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"aes128-cts-hmac-sha1-96", "aes256-cts-hmac-sha384-192", "aes128-cts-hmac-sha256-128"} {
		name := kind + "/localhost"
		check(t, kdc.Admin(t.Context(), "addprinc", "-randkey", "+requires_preauth", name))
		check(t, kdc.Admin(t.Context(), "ktadd", "-e", kind+":normal", "-k", keytabOf(name), name))
		check(t, nobody(strict).with("KRB5_CLIENT_KTNAME", "FILE:"+keytabOf(name)).store(t).CheckLogin(t.Context()))
	}
}

// This one is not parallel, since for a while no NameNode is active.
func TestKerberosLogsInAgainAfterAFailover(t *testing.T) {
	const name = "grace/brief"
	keytab, privacy := t.TempDir()+"/keytab", []string{"hadoop.rpc.protection", "privacy"}
	check(t, kdc.AddPrincipal(t.Context(), name, keytab, "-maxlife", "30s", "+requires_preauth"))
	service := nobody(lenient).with("KRB5KEYTAB", keytab).store(t, privacy...)
	task := nobody(lenient).with("HADOOP_TOKEN", tokenOf(t, service)).store(t, privacy...)
	wantRoundTrip(t, task, "grace")
	before := must(kdc.Logins(name))(t)

	check(t, os.Remove(keytab))
	check(t, kdc.Admin(t.Context(), "ktadd", "-k", keytab, name)) // This changes the key.
	check(t, lenient.Failover(t.Context()))
	wantRoundTrip(t, service, "grace")
	wantRoundTrip(t, task, "grace")
	if after := must(kdc.Logins(name))(t); after <= before {
		t.Errorf("%d logins before the failover, and %d after", before, after)
	}
}

func TestKerberosFailuresSayWhy(t *testing.T) {
	t.Parallel()
	s := newSandbox(t)
	ahead := must(kdc.Ahead(t.Context(), s.Path("ahead")))(t)
	t.Cleanup(ahead.Close)
	for _, name := range []string{"rekeyed", "removed"} {
		check(t, kdc.AddPrincipal(t.Context(), name, keytabOf(name), "+requires_preauth"))
	}
	check(t, kdc.Admin(t.Context(), "cpw", "-randkey", "rekeyed"))
	check(t, kdc.Admin(t.Context(), "delprinc", "-force", "removed"))
	ada := afterKinit(strict, "ada")
	otherServer := s.Path("other-server")
	check(t, os.CopyFS(otherServer, os.DirFS(strict.Hadoop.ConfDir)))
	s.Write(otherServer+"/hdfs-site.xml", strings.ReplaceAll(s.Read(otherServer+"/hdfs-site.xml"), "nn-strict/", "nn/"))

	for name, test := range map[string]struct {
		env
		want string
	}{
		"no ticket":       {nobody(strict), "there is no Kerberos ticket in " + cacheOf("nobody")},
		"expired":         {expired(t, s), "ticket of ada@HEDDLE.TEST expired at"},
		"damaged cache":   {ada.with("KRB5CCNAME", s.Write("short", s.Read(cacheOf("ada"))[:200])), "is damaged: run kinit"},
		"keyring":         {ada.with("KRB5CCNAME", "KEYRING:persistent:1"), "is not a file: set KRB5CCNAME"},
		"skew, cache":     {ada.with("KRB5_CONFIG", ahead.Conf), "clock is too far"},
		"skew, keytab":    {withKeytab(strict, "ada").with("KRB5_CONFIG", ahead.Conf), "clock is too far"},
		"not in keytab":   {withKeytab(strict, "ada").with("KRB5PRINCIPAL", "grace"), "has keys only for ada@HEDDLE.TEST"},
		"not in cache":    {ada.with("KRB5PRINCIPAL", "grace"), "wrong principal: KRB5PRINCIPAL is grace"},
		"unknown to KDC":  {withKeytab(strict, "removed"), "the KDC does not know removed@HEDDLE.TEST"},
		"old keytab":      {withKeytab(strict, "rekeyed"), "is not the one that the KDC has"},
		"another server":  {ada.with("HADOOP_CONF_DIR", otherServer), `says that it is "nn-strict/localhost"`},
		"no KDC is known": {ada.with("KRB5_CONFIG", s.Write("empty.conf", "[libdefaults]\ndns_lookup_kdc = false\n")), "cannot reach a KDC"},
	} {
		t.Run(name, func(t *testing.T) {
			s := test.in(s.For(t))
			wantFailure(t, s.Run("fs", "ls", at("/").String()), test.want)
			wantFailure(t, s.Run("doctor"), test.want)
		})
	}
	wantFailure(t, s.Run("fs", "ls", "hdfs://"+strict.NameNodes[1]+"/"), "this HDFS needs Kerberos")
	byPattern := ada.store(t, "dfs.namenode.kerberos.principal", "nn/_HOST", "dfs.namenode.kerberos.principal.pattern", "nn-*")
	check(t, byPattern.CheckLogin(t.Context()))
}
