package identity_test

import (
	"crypto/x509"
	"testing"

	"github.com/heddle/heddle/internal/cluster/identity"
)

func TestBrowserRootsVouchOnlyForTheirHosts(t *testing.T) {
	authority, err := identity.NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	rootsFor := func(hosts ...string) *x509.CertPool {
		roots := x509.NewCertPool()
		if pem, err := authority.BrowserRoots(hosts); err != nil || !roots.AppendCertsFromPEM(pem) {
			t.Fatalf("no roots for %v: %v", hosts, err)
		}
		return roots
	}
	verifies := func(roots *x509.CertPool, host string) bool {
		certificate, err := authority.BrowserCertificate(host)
		if err != nil {
			t.Fatal(err)
		}
		_, err = certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
		return err == nil
	}
	for _, own := range []string{"rm-1.example", "example", "192.0.2.1", "2001:db8::1"} {
		roots := rootsFor(own)
		for _, host := range []string{"rm-1.example", "example", "bank.example", "192.0.2.1", "192.0.2.2", "2001:db8::1", "2001:db8::2"} {
			if got := verifies(roots, host); got != (host == own) {
				t.Errorf("the root for %s verifies %s: %t", own, host, got)
			}
		}
	}

	if nested := rootsFor("rm.example", "b.rm.example"); !verifies(nested, "rm.example") || !verifies(nested, "b.rm.example") {
		t.Error("one host's constraint shuts out another below it")
	}

	before := rootsFor("rm-1", "rm-2")
	if err := authority.AddKey(); err != nil {
		t.Fatal(err)
	}
	during := rootsFor("rm-1", "rm-2")
	if !verifies(before, "rm-2") || !verifies(during, "rm-2") {
		t.Error("adding a key has changed what signs")
	}
	if err := authority.UseKey(); err != nil {
		t.Fatal(err)
	}
	if verifies(before, "rm-2") || !verifies(during, "rm-2") {
		t.Error("the new key does not sign")
	}
}
