package s3

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddle/heddle/internal/storage"
)

type answerer func(*http.Request) (status int, header http.Header)

func (a answerer) RoundTrip(r *http.Request) (*http.Response, error) {
	status, header := a(r)
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader("")), Request: r}, nil
}

// offline returns a store that opens no socket, and one of its paths.
func offline(t *testing.T, settings Settings, answer answerer) (*Store, storage.Path) {
	t.Helper()
	return offlineWith(t, settings, answer)
}

func offlineWith(t *testing.T, settings Settings, answer http.RoundTripper) (*Store, storage.Path) {
	t.Helper()
	s, err := New(settings, newKeyCache(Keys{Access: "id", Secret: "secret"}, nil), "data")
	p, parseErr := storage.Parse("s3://data/file")
	if err := errors.Join(err, parseErr); err != nil {
		t.Fatal(err)
	}
	s.transport.DialContext = func(context.Context, string, string) (net.Conn, error) { return nil, errors.ErrUnsupported }
	s.transport.RegisterProtocol("http", answer)
	s.transport.RegisterProtocol("https", answer)
	return s, p
}

func destination(r *http.Request) string {
	return r.URL.Scheme + "://" + r.URL.Host + r.URL.Path + " " + strings.Split(r.Header.Get("Authorization"), "/")[2]
}

func TestWhereRequestsGoAndTheRegionTheyAreSignedFor(t *testing.T) {
	for _, test := range []struct{ endpoint, region, want string }{
		{"", "", "https://data.s3.us-east-1.amazonaws.com/file us-east-1"},
		{"", "cn-north-1", "https://data.s3.cn-north-1.amazonaws.com.cn/file cn-north-1"},
		{"https://s3.amazonaws.com", "eu-west-1", "https://data.s3.eu-west-1.amazonaws.com/file eu-west-1"},
		{"https://s3.eu-west-2.amazonaws.com", "us-east-1", "https://data.s3.eu-west-2.amazonaws.com/file eu-west-2"},
		{"http://s3-eu-west-1.amazonaws.com", "", "http://data.s3.eu-west-1.amazonaws.com/file eu-west-1"},
		{"https://s3.cn-northwest-1.amazonaws.com.cn", "", "https://data.s3.cn-northwest-1.amazonaws.com.cn/file cn-northwest-1"},
		{"https://s3-fips.us-gov-west-1.amazonaws.com", "", "https://data.s3-fips.us-gov-west-1.amazonaws.com/file us-gov-west-1"},
		{"https://s3.dualstack.sa-east-1.amazonaws.com", "", "https://data.s3.dualstack.sa-east-1.amazonaws.com/file sa-east-1"},
		{"https://bucket.vpce.s3.eu-west-3.vpce.amazonaws.com", "", "https://data.bucket.vpce.s3.eu-west-3.vpce.amazonaws.com/file eu-west-3"},
		{"https://store.invalid:9000/", "lab", "https://store.invalid:9000/data/file lab"},
	} {
		var got string
		s, p := offline(t, Settings{Endpoint: test.endpoint, Region: test.region}, func(r *http.Request) (int, http.Header) {
			got = destination(r)
			return http.StatusOK, nil
		})
		if _, err := s.Stat(t.Context(), p); err != nil || got != test.want {
			t.Errorf("%q in %q: got %s, %v; want %s", test.endpoint, test.region, got, err, test.want)
		}
	}
}

func TestABucketsRegionIsLearntOnceAndExported(t *testing.T) {
	const first, second = "https://data.s3.us-west-2.amazonaws.com/file us-west-2", "https://data.s3.eu-north-1.amazonaws.com/file eu-north-1"
	var got []string
	s, p := offline(t, Settings{Region: "us-west-2"}, func(r *http.Request) (int, http.Header) {
		got = append(got, destination(r))
		if destination(r) != second {
			return http.StatusMovedPermanently, http.Header{"X-Amz-Bucket-Region": {"eu-north-1"}}
		}
		return http.StatusOK, nil
	})
	err := errors.Join(s.RemoveFile(t.Context(), p), s.RemoveFile(t.Context(), p))
	exported, exportErr := s.Export(t.Context())
	if !slices.Equal(got, []string{first, second, second}) || err != nil || exportErr != nil || exported.Region != "eu-north-1" {
		t.Errorf("sent %q, and exported %q: %v, %v", got, exported.Region, err, exportErr)
	}
}

func TestARedirectNeitherLeavesTLSNorGoesOnForEver(t *testing.T) {
	for location, want := range map[string]int{"http://store.invalid/": 1, "https://NEXT.store.invalid/": 1 + maxRedirects} {
		requests := 0
		s, p := offline(t, Settings{Endpoint: "https://store.invalid"}, func(*http.Request) (int, http.Header) {
			requests++
			return http.StatusTemporaryRedirect, http.Header{"Location": {strings.Replace(location, "NEXT", strings.Repeat("a", requests), 1)}}
		})
		if err := s.RemoveFile(t.Context(), p); err == nil || requests != want {
			t.Errorf("to %s: %d requests, %v", location, requests, err)
		}
	}
}

func TestARedirectIsFollowedOnlyWithinTheProvider(t *testing.T) {
	for _, test := range []struct {
		endpoint, target string
		status           int
		followed         bool
	}{
		{"", "https://data.s3-eu-west-1.amazonaws.com", 307, true},
		{"", "https://ec2-192-0-2-1.compute-1.amazonaws.com", 307, false},
		{"", "https://other.invalid", 307, false},
		{"https://s3.store.invalid", "https://s3.eu.store.invalid", 307, true},
		{"https://s3.store.invalid", "https://s3.eu.store.invalid", 301, true},
		{"https://s3.store.invalid", "https://login.store.invalid", 302, false},
		{"https://s3.store.invalid", "https://s3.other.invalid", 307, false},
		{"https://s3.store.invalid", "https://s3.amazonaws.com", 307, false},
		{"http://192.0.2.1:9000", "http://192.0.2.1:9001", 307, true},
		{"http://192.0.2.1", "http://127.0.2.1", 307, false},
		{"http://store", "http://other", 307, false},
	} {
		requests := 0
		s, p := offline(t, Settings{Endpoint: test.endpoint}, func(*http.Request) (int, http.Header) {
			if requests++; requests > 1 {
				return http.StatusOK, nil
			}
			return test.status, http.Header{"Location": {test.target + "/file"}}
		})
		err := storage.WriteFile(t.Context(), s, p, []byte("data"))
		if (requests > 1) != test.followed || (err == nil) != test.followed || err != nil && !strings.Contains(err.Error(), test.target) {
			t.Errorf("%+v: %d requests, %v", test, requests, err)
		}
	}
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestAnObjectPastTheLimitOfOneCopyIsCopiedInParts(t *testing.T) {
	var ranges []string
	var completion []byte
	s, p := offlineWith(t, Settings{Endpoint: "https://store.invalid"}, transportFunc(func(r *http.Request) (_ *http.Response, err error) {
		body := "<CompleteMultipartUploadResult></CompleteMultipartUploadResult>"
		switch query := r.URL.Query(); {
		case query.Has("uploads"):
			body = "<InitiateMultipartUploadResult><UploadId>id</UploadId></InitiateMultipartUploadResult>"
		case query.Has("partNumber"):
			ranges = append(ranges, r.Header.Get("X-Amz-Copy-Source")+" "+r.Header.Get("X-Amz-Copy-Source-Range"))
			body = "<CopyPartResult><ETag>tag" + query.Get("partNumber") + "</ETag></CopyPartResult>"
		default:
			completion, err = io.ReadAll(r.Body)
		}
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(body)), Request: r}, err
	}))
	err := s.copy(t.Context(), p.Root(), object{key: "a b", size: maxSingleCopy + 1}, "to")
	if err != nil || len(ranges) != 6 || ranges[0] != "data/a%20b bytes=0-1073741823" ||
		ranges[5] != "data/a%20b bytes=5368709120-5368709120" || !strings.Contains(string(completion), "tag6") {
		t.Errorf("copied %q and completed with %s: %v", ranges, completion, err)
	}
}

func TestANegativeOffsetIsRefused(t *testing.T) {
	s, p := offline(t, Settings{Endpoint: "https://store.invalid"}, func(*http.Request) (int, http.Header) { return http.StatusOK, nil })
	if _, err := s.ReadAt(t.Context(), p, make([]byte, 8), -4); !errors.Is(err, syscall.EINVAL) {
		t.Errorf("got %v", err)
	}
}

func TestAListingThatFailsIsNoMissingFolder(t *testing.T) {
	const (
		firstPage = `<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken>` +
			`<Contents><Key>file/a</Key></Contents></ListBucketResult>`
		noSuchKey = `<Error><Code>NoSuchKey</Code></Error>`
	)
	for name, test := range map[string]struct {
		first, failure string
		missing        bool
	}{
		"a bare 404":            {},
		"NoSuchKey at once":     {failure: noSuchKey, missing: true},
		"NoSuchKey on page two": {first: firstPage, failure: noSuchKey},
	} {
		s, p := offlineWith(t, Settings{Endpoint: "https://store.invalid"}, transportFunc(func(r *http.Request) (*http.Response, error) {
			status, body := http.StatusNotFound, test.failure
			if test.first != "" && !r.URL.Query().Has("continuation-token") {
				status, body = http.StatusOK, test.first
			}
			return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body)), Request: r}, nil
		}))
		if _, err := s.List(t.Context(), p); err == nil || errors.Is(err, fs.ErrNotExist) != test.missing {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestEveryKindOfRetryEnds(t *testing.T) {
	for status, want := range map[int][2]time.Duration{
		http.StatusServiceUnavailable:  {maxThrottled, maxThrottled + 10*time.Second},
		http.StatusInternalServerError: {time.Second, 10 * time.Second},
		http.StatusForbidden:           {0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			s, p := offline(t, Settings{Endpoint: "https://store.invalid"}, func(*http.Request) (int, http.Header) { return status, nil })
			start := time.Now()
			err := s.RemoveFile(t.Context(), p)
			if took := time.Since(start); httpStatus(err) != status || took < want[0] || took > want[1] {
				t.Errorf("status %d: %v after %v", status, err, took)
			}
		})
	}
}
