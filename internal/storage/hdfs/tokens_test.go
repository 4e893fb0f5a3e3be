package hdfs

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/ipc"
	"github.com/heddle/heddle/internal/hadoop/ipc/token"
)

// storeOf returns a store whose NameNode is handle, for one connection.
func storeOf(t *testing.T, handle ipc.Handler) *Store {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		server := ipc.NewRelay(handle)
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			n, err := server.Write(data)
			_, _ = io.Copy(conn, server)
			return n, err
		}), conn)
	}()
	store, err := New(Settings{Name: "main", NameNodes: []string{listener.Addr().String()}, User: "heddle"}, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

func TestCancellingForAnOwnerNeedsThePassword(t *testing.T) {
	var cancelled atomic.Bool
	// As in Hadoop, only a renewal looks at the password.
	store := storeOf(t, func(method string, request proto.Message) (proto.Message, error) {
		switch {
		case cancelled.Load():
			return nil, &ipc.Error{Class: ipc.InvalidToken}
		case method == "cancelDelegationToken":
			cancelled.Store(true)
		case string(as(new(hadooppb.TokenMessage), request).GetToken().GetPassword()) != "right":
			return nil, &ipc.Error{Class: "org.apache.hadoop.security.AccessControlException"}
		}
		return new(emptypb.Empty), nil
	})
	err := store.CancelForOwner(t.Context(), token.Token{Password: []byte("wrong")})
	if !errors.Is(err, fs.ErrPermission) || cancelled.Load() {
		t.Fatalf("with a wrong password: got %v, and cancelled is %t", err, cancelled.Load())
	}
	for range 2 {
		if err := store.CancelForOwner(t.Context(), token.Token{Password: []byte("right")}); err != nil || !cancelled.Load() {
			t.Fatalf("got %v, and cancelled is %t", err, cancelled.Load())
		}
	}
}

func TestATaskIsToldWhichTokenItLacks(t *testing.T) {
	absent := t.TempDir() + "/absent"
	env := map[string]string{
		token.Variable: token.Encode([]token.Token{{Kind: tokenKind, Service: "ha-hdfs:main"}}), "KRB5CCNAME": absent, "KRB5_CONFIG": absent,
	}
	other := Settings{Name: "other", NameNodes: []string{"a:1", "b:1"}, Security: new(Security)}
	_, err := New(other, func(name string) string { return env[name] })
	if err == nil || !strings.Contains(err.Error(), "no delegation token for hdfs://other") {
		t.Errorf("got %v", err)
	}
}
