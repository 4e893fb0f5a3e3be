//go:build integration

package kerberos

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/hdfs"
	"github.com/heddle/heddle/test/internal/peers"
)

func TestKerberosEncryptionZonesAreRefused(t *testing.T) {
	t.Parallel()
	// Only the superuser may do everything under /.reserved/raw.
	superuser := nobody(strict).with("KRB5CCNAME", strict.Hadoop.TicketCache)
	store, s := superuser.store(t), superuser.in(newSandbox(t))
	for zone, want := range map[storage.Path]string{at("/zone"): "encryption zone", at("/.reserved/raw/zone"): "cipher text"} {
		_, err := store.Open(t.Context(), zone.Join("secret"), 0)
		wantError(t, err, want)
		wantError(t, storage.WriteFile(t.Context(), store, zone.Join("new"), []byte("x")), want)
		wantError(t, store.Append(t.Context(), zone.Join("secret"), bytes.NewReader([]byte("x"))), want)
		wantFailure(t, s.Run("mr", "wordcount", zone.String(), fresh("ada").String()), want)
		if files := must(store.List(t.Context(), zone))(t); len(files) != 1 || files[0].Size != int64(len("plain text\n")) {
			t.Errorf("%s holds %v", zone, files)
		}
	}
}

func TestKerberosDefaultACLComesBeforeTheUmask(t *testing.T) {
	t.Parallel()
	ada, grace := afterKinit(lenient, "ada").store(t), afterKinit(lenient, "grace").store(t)
	shared := at("/shared")
	check(t, ada.Mkdir(t.Context(), shared.Join("dir")))
	check(t, storage.WriteFile(t.Context(), ada, shared.Join("file"), nil))
	s := afterKinit(lenient, "ada").in(newSandbox(t))
	s.MustRun("mr", "wordcount", s.Write("in", "a\n"), shared.Join("out").String())
	alike := map[string]string{"dir": "hadoop-dir", "out": "hadoop-dir", "file": "hadoop-file", "out/_SUCCESS": "hadoop-file"}
	for ours, theirs := range alike {
		got, want := must(ada.Stat(t.Context(), shared.Join(ours)))(t).Mode, must(ada.Stat(t.Context(), shared.Join(theirs)))(t).Mode
		if got != want {
			t.Errorf("%s has the mode %v, and Hadoop gives %v", ours, got, want)
		}
	}
	check(t, storage.WriteFile(t.Context(), grace, shared.Join("out", "hers"), nil))

	plain := fresh("ada")
	check(t, ada.Mkdir(t.Context(), plain))
	if mode := must(ada.Stat(t.Context(), plain))(t).Mode.Perm(); mode != 0o755 {
		t.Errorf("without an ACL, a folder has the mode %v", mode)
	}
}

func TestKerberosNameServiceWithAPort(t *testing.T) {
	t.Parallel()
	s, out := afterKinit(lenient, "ada").in(newSandbox(t)), fresh("ada")
	in := must(storage.Parse(newInput(s, "ada", "a\n")))(t)
	s.MustRun("mr", "wordcount", in.WithHost(peers.NameService+":8020").String(), out.WithHost(peers.NameService+":8020").String())
	wantOutput(s, out, "a\t1\n")
}

type writerFunc func([]byte)

func (f writerFunc) Write(data []byte) (int, error) { f(data); return len(data), nil }

// countingRenewals returns a store whose calls pass through proxies that count those that renew a lease.
func countingRenewals(t *testing.T, count *atomic.Int32) *hdfs.Store {
	properties := []string{"hadoop.rpc.protection", "authentication"}
	for i, address := range lenient.NameNodes {
		listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
		t.Cleanup(func() { _ = listener.Close() })
		properties = append(properties, fmt.Sprintf("dfs.namenode.rpc-address.%s.nn%d", peers.NameService, i), listener.Addr().String())
		go func() {
			for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
				server, err := net.Dial("tcp", address)
				if err != nil {
					_ = client.Close()
					continue
				}
				counter := writerFunc(func(data []byte) { count.Add(int32(bytes.Count(data, []byte("renewLease")))) })
				go func() { _, _ = io.Copy(io.MultiWriter(counter, server), client); _ = server.Close() }()
				go func() { _, _ = io.Copy(client, server); _ = client.Close() }()
			}
		}()
	}
	return afterKinit(lenient, "ada").store(t, properties...)
}

func TestKerberosOnlyAWriterRenewsItsLease(t *testing.T) {
	t.Parallel()
	var ofReader, ofWriter atomic.Int32
	reader, writer := countingRenewals(t, &ofReader), countingRenewals(t, &ofWriter)
	// The reader has written before: one file to its end, and one in vain.
	file := fresh("ada")
	check(t, storage.WriteFile(t.Context(), reader, file, []byte("x")))
	must(reader.Create(t.Context(), fresh("ada")))(t).Abort()
	defer must(reader.Open(t.Context(), file, 0))(t).Close()
	before := ofReader.Load()

	defer must(writer.Create(t.Context(), fresh("ada")))(t).Abort()
	newSandbox(t).Await("the writer to renew its lease", func() bool { return ofWriter.Load() > 0 })
	if n := ofReader.Load() - before; n > 0 {
		t.Errorf("the reader renewed a lease %d times", n)
	}
}
