package kerberos

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func write(t *testing.T, name, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestProfileAsDistributionsShipIt(t *testing.T) {
	dir := t.TempDir()
	write(t, dir+"/conf.d/site.conf", "[realms]\n B.COM = {\n  kdc = [::1]\n }\n[libdefaults]\n default_realm = B.COM\n")
	write(t, dir+"/conf.d/site.conf.orig", "[realms]\n OLD.COM = {\n  kdc = old\n }\n")
	name := write(t, dir+"/krb5.conf", "includedir "+dir+"/conf.d/\r\n"+`
# A comment.
[libdefaults]
	default_realm = A.COM
	dns_canonicalize_hostname = fallback
	dns_lookup_kdc = no
[realms]
	A.COM = {
		auth_to_local_names = {
			kdc = somebody
		}
		kdc = one.a.com
		kdc = two.a.com:750
	}
[domain_realm]
	.a.com = A.COM
	odd.a.com = B.COM
`)
	p, err := loadProfile(func(string) string { return dir + "/absent:" + name })
	if err != nil {
		t.Fatal(err)
	}
	var kdcs []string
	for _, realm := range p.forLibrary().Realms {
		kdcs = append(kdcs, realm.Realm+" "+strings.Join(realm.KDC, " "))
	}
	slices.Sort(kdcs)
	if want := []string{"A.COM one.a.com:88 two.a.com:750", "B.COM [::1]:88"}; !slices.Equal(kdcs, want) {
		t.Errorf("got %q, want %q", kdcs, want)
	}
	if p.setting("default_realm") != "B.COM" || p.forLibrary().LibDefaults.DNSLookupKDC {
		t.Errorf("got %v", p)
	}
	for host, want := range map[string]string{"x.y.a.com": "A.COM", "odd.a.com": "B.COM", "x.odd.a.com": "B.COM", "a.com": "", "": ""} {
		if got := p.realmOf(host); got != want {
			t.Errorf("%s is in %q, want %q", host, got, want)
		}
	}
	if _, err := loadProfile(func(string) string { return write(t, name, "include "+name) }); err == nil {
		t.Error("a file that includes itself was accepted")
	}
}

func TestCacheFile(t *testing.T) {
	dir, uid := t.TempDir(), strconv.Itoa(os.Getuid())
	write(t, dir+"/primary", "tktAbc\n")
	for _, test := range []struct{ variable, configured, want string }{
		{"", "", "/tmp/krb5cc_" + uid},
		{"", "FILE:/run/%{uid}/cache", "/run/" + uid + "/cache"},
		{"/a/b:c", "KCM:", "/a/b:c"},
		{"DIR:" + dir, "", dir + "/tktAbc"},
		{"DIR::/a/tkt", "", "/a/tkt"},
		{"KCM:", "", ""},
	} {
		got, err := cacheFile(func(string) string { return test.variable }, profile{"libdefaults default_ccache_name": {test.configured}})
		if got != test.want || (err != nil) != (test.want == "") {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestShortName(t *testing.T) {
	const rules = `
		RULE:[2:$1@$0]([nd]n@A\.COM)s/.*/hdfs/
		RULE:[1:$1@$0](.*@AD\.COM)s/@.*///L
		RULE:[2:$2;$1](.*;batch)s/(.*);(.*)/$2_$1/
		RULE:[1:$1](a-.*)s/-/_/g
		DEFAULT
		RULE:[1:other]`
	for principal, want := range map[string]string{
		"nn/host@A.COM": "hdfs", "Ada.L@AD.COM": "ada.l", "batch/etl@A.COM": "batch_etl", "a-b-c@A.COM": "a_b_c",
		"ada@A.COM": "ada", "heddle/host@A.COM": "heddle", "ada@B.COM": "other", "a-b": "a-b",
	} {
		if got, err := ParsePrincipal(principal).shortName(rules, "A.COM"); got != want || err != nil {
			t.Errorf("%s: got %q, %v, want %q", principal, got, err, want)
		}
	}
	for _, bad := range []string{"RULE:nonsense", "RULE:[1:$1](*)"} {
		if _, err := ParsePrincipal("ada@A.COM").shortName(bad, "A.COM"); err == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestABadKeytabIsNotShown(t *testing.T) {
	_, err := readKeytab(write(t, t.TempDir()+"/keytab", "\x05\x02\x00\x00\x00\x40hunter2"))
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
