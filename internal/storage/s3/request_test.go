package s3

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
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
	s, err := New(settings, fixedKeys(Keys{Access: "id", Secret: "secret"}), "data")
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
	for location, want := range map[string]int{"http://other.invalid/": 1, "https://NEXT.invalid/": 1 + maxRedirects} {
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
