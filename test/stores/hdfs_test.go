//go:build integration

package stores

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/storagetest"
	"github.com/heddle/heddle/test/internal/peers"
)

var twoReplicas = map[string]string{"dfs.replication": "2"}

func blocksOf(p storagetest.Place, path storage.Path) []storage.Block {
	return must(p.Store.(storage.Locator).Blocks(p.Context(), path))(p.T)
}

// killDataNode kills the DataNode of that name until the test's end.
func killDataNode(t *testing.T, host string) {
	h := must(startHDFS())(t)
	for i := range dataNodes {
		if peers.DataNodeHost(i) == host {
			h.KillDataNode(i)
			t.Cleanup(func() {
				if err := h.RestartDataNode(context.Background(), i); err != nil {
					t.Error(err)
				}
			})
			return
		}
	}
	t.Fatalf("no DataNode is called %s", host)
}

func TestHDFSBlocks(t *testing.T) {
	p := hdfs(t).placeWith(t, twoReplicas)
	blocks := blocksOf(p, p.Write("file", storagetest.Noise(2*peers.BlockSize+5)))
	if len(blocks) != 3 || blocks[1].Offset != peers.BlockSize || blocks[1].Length != peers.BlockSize || blocks[2].Length != 5 {
		t.Fatalf("the blocks are %+v", blocks)
	}
	replicas := blocks[0].Replicas
	if len(replicas) != 2 || replicas[0].Host == replicas[1].Host ||
		replicas[0].Address != "127.0.0.1" || replicas[0].Rack != "/default-rack" {
		t.Errorf("the replicas are %+v", replicas)
	}
}

func TestHDFSReadsAndWritesPastADeadDataNode(t *testing.T) {
	p := hdfs(t).placeWith(t, map[string]string{"dfs.replication": "2", "dfs.blocksize": "16m"})
	data := storagetest.Noise(20 << 20)
	path := p.Write("before", data)
	r := must(p.Store.Open(t.Context(), path, 0))(t)
	defer r.Close()
	var got bytes.Buffer
	must(io.CopyN(&got, r, 1000))(t)

	killDataNode(t, blocksOf(p, path)[0].Replicas[0].Host)
	must(io.Copy(&got, r))(t)
	if !bytes.Equal(got.Bytes(), data) {
		t.Error("read the wrong bytes")
	}
	// The NameNode still offers the dead node for two of three blocks.
	p = hdfs(t).placeWith(t, twoReplicas)
	p.Write("after", data[:8<<20+1])
	p.WantFiles(map[string]string{"after": string(data[:8<<20+1])})
}

func TestHDFSFailoverInMidWrite(t *testing.T) {
	p := hdfs(t).place(t)
	data := storagetest.Noise(3*peers.BlockSize + 7)
	w := must(p.Store.Create(t.Context(), p.Dir.Join("file")))(t)
	must(w.Write(data[:peers.BlockSize*3/2]))(t)

	failedOver := make(chan error, 1)
	go func() { failedOver <- must(startHDFS())(t).Failover(t.Context()) }()
	want := map[string]string{"file": string(data)}
	for i := 0; len(failedOver) == 0; i++ {
		name := fmt.Sprint("meanwhile-", i%10)
		want[name] = fmt.Sprint(i)
		p.Write(name, []byte(want[name]))
	}
	p.Must(<-failedOver)

	must(w.Write(data[peers.BlockSize*3/2:]))(t)
	p.Must(w.Close())
	p.WantFiles(want)
}

// losingRenameAnswer forwards to a NameNode, but hangs up rather than pass on
// the first answer to a rename.
func losingRenameAnswer(t *testing.T, address string, lost *atomic.Int32) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = listener.Close() })
	forward := func(to, from net.Conn, stop func([]byte) bool) {
		defer to.Close()
		defer from.Close()
		for buffer := make([]byte, 64<<10); ; {
			n, err := from.Read(buffer)
			if err != nil || stop(buffer[:n]) {
				return
			}
			_, _ = to.Write(buffer[:n])
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", address)
			if err != nil {
				_ = client.Close()
				continue
			}
			var renaming atomic.Bool
			go forward(server, client, func(request []byte) bool {
				renaming.Store(bytes.Contains(request, []byte("rename2")))
				return false
			})
			go forward(client, server, func(answer []byte) bool {
				return renaming.Load() && !bytes.Contains(answer, []byte("Exception")) && lost.CompareAndSwap(0, 1)
			})
		}
	}()
	return listener.Addr().String()
}

func TestHDFSRenameWhoseAnswerIsLost(t *testing.T) {
	var lost atomic.Int32
	properties := map[string]string{}
	for i, address := range must(startHDFS())(t).NameNodes {
		properties[fmt.Sprintf("dfs.namenode.rpc-address.%s.nn%d", peers.NameService, i)] = losingRenameAnswer(t, address, &lost)
	}
	p := hdfs(t).place(t)
	p.Must(hdfs(t).stores(t, properties).Rename(t.Context(), p.Write("from", []byte("x")), p.Dir.Join("to")))
	p.WantFiles(map[string]string{"to": "x"})
	if lost.Load() == 0 {
		t.Error("no answer was lost")
	}
}

func TestHDFSActsAsTheUser(t *testing.T) {
	p := hdfs(t).place(t)
	alice := hdfs(t).with("HADOOP_USER_NAME", "alice").stores(t, nil)
	p.Want(storage.WriteFile(t.Context(), alice, p.Dir.Join("file"), nil), fs.ErrPermission)
	p.Must(p.Store.(storage.ModeSetter).Chmod(t.Context(), p.Dir, 0o777))
	p.Must(storage.WriteFile(t.Context(), alice, p.Dir.Join("file"), nil))
	if info := must(p.Store.Stat(t.Context(), p.Dir.Join("file")))(t); info.Owner != "alice" || info.Mode != 0o644 {
		t.Errorf("the file is %+v", info)
	}
}

func TestHDFSRefusesErasureCoding(t *testing.T) {
	p, hadoop := hdfs(t).place(t), must(startHDFS())(t).Hadoop
	for _, args := range [][]string{{"-enablePolicy"}, {"-setPolicy", "-path", p.Dir.Name()}} {
		args = append(append([]string{"org.apache.hadoop.hdfs.tools.ECAdmin"}, args...), "-policy", "XOR-2-1-1024k")
		if output, err := hadoop.Java(t.Context(), args...).CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	put := hadoop.FS(t.Context(), "-put", "-", p.Dir.Join("striped").String())
	put.Stdin = strings.NewReader("data")
	p.Must(put.Run())

	_, readErr := storage.ReadFile(t.Context(), p.Store, p.Dir.Join("striped"))
	writeErr := storage.WriteFile(t.Context(), p.Store, p.Dir.Join("ours"), []byte("data"))
	for _, err := range []error{readErr, writeErr} {
		if err == nil || !strings.Contains(err.Error(), "erasure-coded") {
			t.Errorf("got %v, want a refusal", err)
		}
	}
}

func TestHDFSRefusesAFileThatIsBeingWritten(t *testing.T) {
	p, hadoop := hdfs(t).place(t), must(startHDFS())(t).Hadoop
	path := p.Dir.Join("growing")
	put := hadoop.FS(t.Context(), "-put", "-d", "-", path.String())
	stdin := must(put.StdinPipe())(t)
	p.Must(put.Start())
	data := storagetest.Noise(2*peers.BlockSize + 5)
	must(stdin.Write(data))(t)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if info, _ := p.Store.Stat(t.Context(), path); info.Size > 0 {
			break
		}
		if time.Now().After(deadline) {
			t.Fatal("no block was finished")
		}
	}

	_, readErr := storage.ReadFile(t.Context(), p.Store, path)
	_, planErr := p.Store.(storage.Locator).Blocks(t.Context(), path)
	for _, err := range []error{readErr, planErr} {
		if err == nil || !strings.Contains(err.Error(), "still being written") {
			t.Errorf("got %v, want a refusal", err)
		}
	}
	p.Must(stdin.Close())
	p.Must(put.Wait())
	if got := must(storage.ReadFile(t.Context(), p.Store, path))(t); len(got) != len(data) {
		t.Errorf("the closed file has %d bytes, want %d", len(got), len(data))
	}
}
