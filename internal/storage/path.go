package storage

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Scheme is a kind of store.
type Scheme string

// The kinds of store.
const (
	File Scheme = "file"
	HDFS Scheme = "hdfs"
	S3   Scheme = "s3"
)

// escapedSuffix on a scheme says that the name is percent-encoded. Without it
// a percent sign is just that, as it is in Hadoop.
const escapedSuffix = "+escaped"

// A Path is the absolute name of a file or directory in some store. Paths are
// comparable.
type Path struct {
	scheme Scheme
	host   string
	name   string // clean, and starts with a slash
}

// Parse reads a plain, file://, hdfs://, s3:// or s3a:// path. A plain path is
// local and relative to the working directory.
func Parse(text string) (Path, error) {
	if text == "" {
		return Path{}, errors.New("empty path")
	}
	scheme, rest, ok := cutScheme(text)
	if !ok {
		name, err := filepath.Abs(text)
		if err != nil {
			return Path{}, fmt.Errorf("path %q: %w", text, err)
		}
		return Path{scheme: File, name: name}, nil
	}
	if host, _, _ := strings.Cut(rest, "/"); strings.Contains(host, "@") || strings.HasPrefix(scheme, "s3") && strings.Contains(host, ":") {
		// Old Hadoop took keys there, so the text is not repeated.
		return Path{}, fmt.Errorf("want a bare host or bucket name after %s://, with no credentials", scheme)
	}
	p, err := parseURL(scheme, rest)
	if err != nil {
		return Path{}, fmt.Errorf("path %q: %w", text, err)
	}
	return p, nil
}

// HasScheme reports whether text names its store, as a plain path does not.
func HasScheme(text string) bool {
	_, _, ok := cutScheme(text)
	return ok
}

// cutScheme splits "scheme://rest", and the "file:/rest" that Hadoop prints.
func cutScheme(text string) (scheme, rest string, ok bool) {
	scheme, rest, ok = strings.Cut(text, ":")
	if !ok || scheme == "" || strings.Contains(scheme, "/") {
		return "", "", false
	}
	scheme = strings.ToLower(scheme)
	if after, found := strings.CutPrefix(rest, "//"); found {
		return scheme, after, true
	}
	return scheme, rest, strings.HasPrefix(rest, "/") && (scheme == "file" || scheme == "hdfs")
}

func parseURL(scheme, rest string) (Path, error) {
	host, name, _ := strings.Cut(rest, "/")
	if !printable(host) {
		return Path{}, errors.New("want a bare host or bucket name after the scheme")
	}
	scheme, escaped := strings.CutSuffix(scheme, escapedSuffix)
	if escaped {
		var err error
		if name, err = url.PathUnescape(name); err != nil {
			return Path{}, err
		}
	}
	name = path.Clean("/" + name)
	switch scheme {
	case "file":
		if host != "" && host != "localhost" {
			return Path{}, errors.New("a file URL takes no host: write file:///absolute/path")
		}
		return Path{scheme: File, name: name}, nil
	case "hdfs":
		return Path{scheme: HDFS, host: host, name: name}, nil
	case "s3", "s3a":
		if host == "" {
			return Path{}, errors.New("no bucket: write s3://bucket/key")
		}
		return Path{scheme: S3, host: host, name: name}, nil
	}
	return Path{}, fmt.Errorf("unknown scheme %q: use a plain path, file://, hdfs:// or s3://", scheme)
}

// String returns printable UTF-8 that [Parse] turns back into p, whatever
// bytes the name holds. A local path is written plain.
func (p Path) String() string {
	switch {
	case !printable(p.name):
		return string(p.scheme) + escapedSuffix + "://" + p.host + (&url.URL{Path: p.name}).EscapedPath()
	case p.scheme == File || p.IsZero():
		return p.name
	}
	return string(p.scheme) + "://" + p.host + p.name
}

func printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// HadoopURL returns p as Hadoop spells it, with the name's bytes unchanged.
func (p Path) HadoopURL() string {
	switch p.scheme {
	case File:
		return "file:" + p.name
	case S3:
		return "s3a://" + p.host + p.name
	default:
		return "hdfs://" + p.host + p.name
	}
}

// MarshalText implements [encoding.TextMarshaler].
func (p Path) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Path) UnmarshalText(text []byte) (err error) {
	*p, err = Parse(string(text))
	return err
}

// IsZero reports whether p is the zero Path, which names nothing.
func (p Path) IsZero() bool { return p == Path{} }

// Scheme returns the kind of store that holds p.
func (p Path) Scheme() Scheme { return p.scheme }

// Host returns the NameNode, name service or bucket.
func (p Path) Host() string { return p.host }

// WithHost returns the same name under another NameNode, name service or bucket.
func (p Path) WithHost(host string) Path {
	p.host = host
	return p
}

// Name returns the absolute name within the store.
func (p Path) Name() string { return p.name }

// Local returns the name to give package os, if p is on this machine's disks.
func (p Path) Local() (name string, ok bool) { return p.name, p.scheme == File }

// Base returns the last element of the name.
func (p Path) Base() string { return path.Base(p.name) }

// IsRoot reports whether p is the top of its store.
func (p Path) IsRoot() bool { return p.name == "/" }

// Dir returns the directory that holds p.
func (p Path) Dir() Path {
	p.name = path.Dir(p.name)
	return p
}

// Root returns the top of p's store.
func (p Path) Root() Path {
	p.name = "/"
	return p
}

// Join appends elements, which may hold slashes, to p.
func (p Path) Join(elements ...string) Path {
	p.name = path.Join(p.name, path.Join(elements...))
	return p
}

// Contains reports whether other is p or lies below it.
func (p Path) Contains(other Path) bool {
	return p.Root() == other.Root() &&
		(p == other || p.IsRoot() || strings.HasPrefix(other.name, p.name+"/"))
}
