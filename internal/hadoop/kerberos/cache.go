package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/credentials"
)

// cacheFile finds the file in which kinit leaves its ticket.
func cacheFile(getenv func(string) string, p profile) (string, error) {
	uid := strconv.Itoa(os.Getuid())
	expand := strings.NewReplacer("%{uid}", uid, "%{euid}", uid, "%{USERID}", uid, "%{TEMP}", cmp.Or(getenv("TMPDIR"), "/tmp"),
		"%{username}", getenv("USER")).Replace
	usual := "/tmp/krb5cc_" + uid
	name := cmp.Or(getenv("KRB5CCNAME"), expand(p.setting("default_ccache_name")), usual)
	kind, rest, hasKind := strings.Cut(name, ":")
	switch {
	case !hasKind || strings.Contains(kind, "/"):
		return name, nil
	case kind == "FILE":
		return rest, nil
	case kind == "DIR" && strings.HasPrefix(rest, ":"):
		return rest[1:], nil
	case kind == "DIR":
		primary, _ := os.ReadFile(filepath.Join(rest, "primary")) // Without it, the first cache counts.
		return filepath.Join(rest, cmp.Or(strings.TrimSpace(string(primary)), "tkt")), nil
	}
	// Hadoop ignores default_ccache_name, so its users keep a ticket here.
	if _, err := os.Stat(usual); err == nil && getenv("KRB5CCNAME") == "" {
		return usual, nil
	}
	return "", fmt.Errorf("the Kerberos ticket cache %s is not a file: set KRB5CCNAME=FILE:%s and run kinit", name, usual)
}

// readCache returns the ticket-granting ticket in a cache, even an expired one.
func readCache(name string) (ticket Ticket, err error) {
	data, err := os.ReadFile(name)
	if errors.Is(err, fs.ErrNotExist) {
		return ticket, fmt.Errorf("there is no Kerberos ticket in %s: run kinit, or set KRB5KEYTAB", name)
	} else if err != nil {
		return ticket, fmt.Errorf("read the Kerberos ticket cache: %w", err)
	}
	damaged := fmt.Errorf("%s is not a Kerberos ticket cache, or is damaged: run kinit", name)
	defer func() {
		if recover() != nil { // The library does not check lengths.
			ticket, err = Ticket{}, damaged
		}
	}()
	var cache credentials.CCache
	if cache.Unmarshal(slices.Clip(data)) != nil {
		return ticket, damaged
	}
	ticket.Client = Principal{cache.GetClientPrincipalName().PrincipalNameString(), cache.GetClientRealm()}
	entry, found := cache.GetEntry(Principal{Name: "krbtgt/" + ticket.Client.Realm}.wire())
	if !found {
		return ticket, fmt.Errorf("%s has no ticket-granting ticket of %s: run kinit", name, ticket.Client)
	}
	if ticket.Sealed.Unmarshal(entry.Ticket) != nil {
		return ticket, damaged
	}
	ticket.Key, ticket.Expires = entry.Key, entry.EndTime
	return ticket, nil
}
