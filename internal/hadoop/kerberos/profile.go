package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/jcmturner/gokrb5/v8/config"
	"github.com/jcmturner/gokrb5/v8/iana/etypeID"

	"github.com/heddle/heddle/internal/base/lazy"
)

const maxIncludeDepth = 8

// includedName matches the files that includedir takes.
var includedName = lazy.Regexp(`^([\w-]+|[^.].*\.conf)$`)

// sessionKeyTypes are those that RFC 4121 can protect messages with.
var sessionKeyTypes = []int32{
	etypeID.AES256_CTS_HMAC_SHA1_96, etypeID.AES128_CTS_HMAC_SHA1_96,
	etypeID.AES256_CTS_HMAC_SHA384_192, etypeID.AES128_CTS_HMAC_SHA256_128,
}

// A profile is krb5.conf, with keys such as "realms EXAMPLE.COM kdc". The library's
// own reader skips included files, and fails on values that distributions ship.
type profile map[string][]string

func loadProfile(getenv func(string) string) (profile, error) {
	p := profile{}
	for _, name := range filepath.SplitList(cmp.Or(getenv("KRB5_CONFIG"), "/etc/krb5.conf")) {
		if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err := p.addFile(name, 0); err != nil {
			return nil, fmt.Errorf("read Kerberos's configuration: %w", err)
		}
	}
	return p, nil
}

func (p profile) addFile(name string, depth int) error {
	if depth > maxIncludeDepth {
		return fmt.Errorf("%s includes itself", name)
	}
	text, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	var section []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		words := strings.Fields(line)
		key, value, assigns := strings.Cut(line, "=")
		key, value = strings.TrimRight(key, "* \t"), strings.TrimSpace(value)
		switch {
		case line == "" || line[0] == '#' || line[0] == ';':
		case words[0] == "include":
			err = p.addFile(strings.TrimSpace(line[len(words[0]):]), depth+1)
		case words[0] == "includedir":
			err = p.addDir(strings.TrimSpace(line[len(words[0]):]), depth+1)
		case line[0] == '[':
			title, _, _ := strings.Cut(line[1:], "]")
			section = []string{title}
		case line[0] == '}' && len(section) > 1:
			section = section[:len(section)-1]
		case value == "{":
			section = append(section, key)
		case assigns:
			path := strings.Join(section, " ") + " " + key
			p[path] = append(p[path], strings.Trim(value, `"`))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p profile) addDir(dir string, depth int) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && includedName().MatchString(entry.Name()) {
			err = p.addFile(filepath.Join(dir, entry.Name()), depth)
		}
	}
	return err
}

// setting returns one of the libdefaults, of which the first mention counts.
func (p profile) setting(name string) string { return cmp.Or(p["libdefaults "+name]...) }

// realmOf returns the realm that domain_realm gives a host, if any.
func (p profile) realmOf(host string) string {
	for domain := host; domain != ""; {
		if realm := cmp.Or(p["domain_realm "+domain]...); realm != "" {
			return realm
		}
		if dot := strings.IndexByte(domain, '.'); dot < 0 {
			domain = ""
		} else {
			domain = domain[max(dot, 1):] // a.b.c, .b.c, b.c, .c, c
		}
	}
	return ""
}

// forLibrary returns what the library needs to reach KDCs.
func (p profile) forLibrary() *config.Config {
	c := config.New()
	c.LibDefaults.DefaultTGSEnctypeIDs = sessionKeyTypes
	c.LibDefaults.DNSLookupKDC = !slices.Contains([]string{"false", "no", "n", "off", "0"}, strings.ToLower(p.setting("dns_lookup_kdc")))
	if limit, err := strconv.Atoi(p.setting("udp_preference_limit")); err == nil {
		c.LibDefaults.UDPPreferenceLimit = max(limit, 1)
	}
	for key, addresses := range p {
		path := strings.Fields(key)
		if len(path) != 3 || path[0] != "realms" || path[2] != "kdc" {
			continue
		}
		realm := config.Realm{Realm: path[1]}
		for _, address := range addresses {
			if _, _, err := net.SplitHostPort(address); err != nil {
				address = net.JoinHostPort(strings.Trim(address, "[]"), "88")
			}
			realm.KDC = append(realm.KDC, address)
		}
		c.Realms = append(c.Realms, realm)
	}
	return c
}
