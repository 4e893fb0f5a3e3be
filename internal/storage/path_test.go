package storage_test

import (
	"strings"
	"testing"

	"github.com/heddle/heddle/internal/storage"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"/a//b/../c/":        "/a/c",
		"file:/a":            "/a",
		"file://localhost/a": "/a",
		"HDFS://nn:1/a%20b":  "hdfs://nn:1/a%20b",
		"hdfs:/a":            "hdfs:///a",
		"s3a://bucket":       "s3://bucket/",
		"/new\nline\xff":     "file+escaped:///new%0Aline%FF",
	} {
		if p := parse(t, text); p.String() != want || parse(t, want) != p {
			t.Errorf("%q is read as %q, want %q", text, p, want)
		}
	}
	for text, want := range map[string]string{
		"": "empty", "file://a/b": "no host", "s3:///key": "no bucket", "gs://a/b": "unknown scheme", "s3://key:hunter2@bucket/a": "bare host",
		"s3a://key:hunter2/x@bucket/a": "bare host",
	} {
		if _, err := storage.Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzPathSurvivesPrinting(f *testing.F) {
	for _, seed := range []string{"a:b", "hdfs://nn/\x00%", "s3+escaped://b/%2e%2e/%ff"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if p, err := storage.Parse(text); err == nil && parse(t, p.String()) != p {
			t.Errorf("%q is printed as %q, which is another path", text, p)
		}
	})
}
