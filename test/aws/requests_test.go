//go:build integration

package aws

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/heddle/heddle/internal/mr/format/parquetfile"
	"github.com/heddle/heddle/internal/mr/format/table"
	"github.com/heddle/heddle/internal/mr/input"
	"github.com/heddle/heddle/internal/mr/mrpb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/internal/peers"
)

// writeMoveAndRead sends every kind of request that carries an object's data.
func writeMoveAndRead(p storagetest.Place) {
	p.Helper()
	large := storagetest.Noise(9 << 20)
	p.Write("large", large)
	p.Must(p.Store.Rename(p.Context(), p.Write("small", []byte(words)), p.Dir.Join("moved")))
	p.WantFiles(map[string]string{"large": string(large), "moved": words})
}

// The hook is a bucket policy that demands the headers, and like S3 refuses them where nothing is created.
func TestEncryptionWithTheServersKeys(t *testing.T) {
	t.Parallel()
	const prefix = "X-Amz-Server-Side-Encryption"
	for algorithm, want := range map[string][3]string{
		"AES256":   {"AES256"},
		"SSE-KMS":  {"aws:kms", "alias/data", base64.StdEncoding.EncodeToString([]byte(`{"team":"a"}`))},
		"DSSE-KMS": {"aws:kms:dsse", "alias/data", base64.StdEncoding.EncodeToString([]byte(`{"team":"a"}`))},
	} {
		a := newAccount(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			var got [3]string
			for i, name := range []string{prefix, prefix + "-Aws-Kms-Key-Id", prefix + "-Context"} {
				got[i] = r.Header.Get(name)
				r.Header.Del(name)
			}
			creates := r.Method == http.MethodPut && !r.URL.Query().Has("uploadId") || r.URL.Query().Has("uploads")
			if creates && got != want || !creates && got != [3]string{} {
				peers.RefuseS3(w, r, http.StatusForbidden, "AccessDenied", fmt.Sprint(r.Method, r.URL, got))
				return
			}
			server.ServeHTTP(w, r)
		})
		p := newPlace(t)
		properties := map[string]string{
			"fs.s3a.encryption.algorithm": algorithm, "fs.s3a.encryption.key": "alias/data", "fs.s3a.encryption.context": "team=a",
		}
		writeMoveAndRead(a.envWithKeys().view(p, properties))
		if algorithm != "SSE-KMS" {
			continue
		}
		var flags []string
		for name, value := range properties {
			flags = append(flags, "-D", name+"="+value)
		}
		p = newPlace(t)
		a.envWithKeys().in(newSandbox(t)).MustRun(wordCount(p, flags...)...)
		wantOutput(p, counts)
	}
}

func TestEncryptionWithTheCustomersKey(t *testing.T) {
	t.Parallel()
	p := newPlace(t)
	writeMoveAndRead(env(server.Environment()).view(p, map[string]string{
		"fs.s3a.server-side-encryption-algorithm": "SSE-C",
		"fs.s3a.server-side-encryption.key":       base64.StdEncoding.EncodeToString(storagetest.Noise(32)),
	}))
	for _, name := range []string{"large", "moved"} {
		if _, err := storage.ReadFile(t.Context(), p.Store, p.Dir.Join(name)); err == nil {
			t.Errorf("%s can be read without the key", name)
		}
	}
}

func TestPartsOfAGivenSize(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var sizes []int64
	a := newAccount(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Has("partNumber") {
			mu.Lock()
			sizes = append(sizes, r.ContentLength)
			mu.Unlock()
		}
		server.ServeHTTP(w, r)
	})
	p, data := a.envWithKeys().with("HEDDLE_S3_PART_SIZE", "5MiB").view(newPlace(t), nil), storagetest.Noise(11<<20)
	p.Write("file", data)
	p.WantFiles(map[string]string{"file": string(data)})
	if !slices.Equal(sizes, []int64{5 << 20, 5 << 20, 1 << 20}) {
		t.Errorf("the parts had %v bytes", sizes)
	}
}

func TestACompletionThatMeetsAConflict(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		conflicts int32
		rival     bool
	}{
		"once": {1, false}, "for good": {1000, false}, "once, with a rival": {1, true}, "for good, with a rival": {1000, true},
	} {
		t.Run(name, func(t *testing.T) {
			var conflicts atomic.Int32
			direct := newPlace(t)
			p := newAccount(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
				if r.Header.Get("If-None-Match") != "" && conflicts.Add(1) <= test.conflicts {
					peers.RefuseS3(w, r, http.StatusConflict, "ConditionalRequestConflict", "A conflicting operation occurred.")
					return
				}
				server.ServeHTTP(w, r)
			}).envWithKeys().view(direct, nil)
			store := p.Store.(storage.Uploader)
			upload := must(store.StartUpload(t.Context(), p.Dir.Join("file"), ""))(t)
			w := store.WriteUpload(t.Context(), upload)
			must(io.WriteString(w, "ours"))(t)
			parts := must(w.Finish())(t)
			if !test.rival {
				p.Must(store.CompleteUpload(t.Context(), upload, parts))
				p.WantFiles(map[string]string{"file": "ours"})
				return
			}
			direct.Write("file", []byte("theirs"))
			p.Want(store.CompleteUpload(t.Context(), upload, parts), fs.ErrExist)
			p.WantFiles(map[string]string{"file": "theirs"})
		})
	}
}

func TestRemovalRepeatsTheKeysThatWereThrottled(t *testing.T) {
	t.Parallel()
	var batches atomic.Int32
	p := newAccount(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		switch removes := r.URL.Query().Has("delete"); {
		case removes && (r.Header.Get("Content-Md5") == "" || r.Header.Get("X-Amz-Checksum-Crc32") != ""):
			peers.RefuseS3(w, r, http.StatusBadRequest, "MissingContentMD5", "As older servers say.")
		case removes && batches.Add(1) == 1:
			fmt.Fprint(w, "<DeleteResult><Error><Key>a</Key><Code>SlowDown</Code></Error></DeleteResult>")
		default:
			server.ServeHTTP(w, r)
		}
	}).envWithKeys().view(newPlace(t), nil)
	p.Write("dir/a", nil)
	p.Must(p.Store.RemoveAll(t.Context(), p.Dir.Join("dir")))
	p.WantFiles(nil)
}

func TestParquetIsReadInAFewRangesOnKeptConnections(t *testing.T) {
	t.Parallel()
	type row struct{ A, B, C, D int64 }
	rows, random := make([]row, 1_000_000), rand.New(rand.NewPCG(3, 4))
	for i := range rows {
		rows[i] = row{random.Int64(), random.Int64(), random.Int64(), random.Int64()}
	}
	for _, test := range []struct{ groupRows, mostRequests int }{{1_000_000, 10}, {250_000, 5}, {5000, 6}} {
		var file bytes.Buffer
		p := newPlace(t)
		p.Must(parquet.Write(&file, rows, parquet.MaxRowsPerRowGroup(int64(test.groupRows))))
		info := must(p.Store.Stat(t.Context(), p.Write("file", file.Bytes())))(t)
		var requests atomic.Int32
		a := newAccount(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
			if r.Method == http.MethodGet {
				requests.Add(1)
				if strings.HasSuffix(r.Header.Get("Range"), "-") {
					t.Errorf("the range %q has no end", r.Header.Get("Range"))
				}
			}
			server.ServeHTTP(w, r)
		})
		source := must(input.Open(t.Context(), a.envWithKeys().stores(t, nil),
			&mrpb.Chunk{Path: info.Path.String(), Length: info.Size, FileSize: info.Size, FileVersion: info.Version}))(t)
		var got []row
		p.Must(source.Finish(table.Read(must(parquetfile.NewReader(source, 0, info.Size))(t), "parquet", nil, func(r row, _ int64) bool {
			got = append(got, r)
			return true
		})))
		figures := fmt.Sprintf("%d bytes in groups of %d rows: %d requests on %d connections",
			info.Size, test.groupRows, requests.Load(), a.s3.Connections())
		t.Log(figures)
		if !slices.Equal(got, rows) || int(requests.Load()) > test.mostRequests || a.s3.Connections() > 2 {
			t.Errorf("read %d rows of %s", len(got), figures)
		}
	}
}
