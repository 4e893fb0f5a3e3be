package hdfs

import (
	"context"
	"path"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/hadoop/ipc"
)

// leaseRenewal is a third of the minute after which another client may take a file over.
const leaseRenewal = 20 * time.Second

// These have the form of exceptions, so that they pass through the library.
var (
	errEncrypted = &ipc.Error{Class: "heddle.Refused", Text: "files in an encryption zone are not supported"}
	errRaw       = &ipc.Error{Class: "heddle.Refused", Text: "files under /.reserved/raw are not supported, since they may be cipher text"}
)

// A relay sends the library's calls through our own client, which logs in and finds the
// active NameNode, and mends them on the way. Its messages name only the fields that
// it looks at, and keep the others. The library makes one call at a time.
type relay struct {
	store *Store
	// writing has the files on which the library holds a lease.
	writing map[string]bool
	renewed time.Time
}

// as returns the same bytes as a message of another type.
func as[M proto.Message](to M, from proto.Message) M {
	data, _ := proto.Marshal(from)
	_ = proto.Unmarshal(data, to) // The library wrote them, from Hadoop's own definitions.
	return to
}

func (r *relay) handle(method string, request proto.Message) (proto.Message, error) {
	ctx := context.Background()
	send := func(response proto.Message) (proto.Message, error) {
		return response, r.store.direct.Call(ctx, method, request, response)
	}
	name := as(new(hadooppb.PathRequest), request).GetPath()
	switch method {
	case "getServerDefaults":
		// Told of encrypted transfers, the library would log in to DataNodes a second time.
		response := new(hadooppb.DefaultsResponse)
		_, err := send(response)
		if defaults := response.GetDefaults(); defaults.GetEncryptTransfers() {
			r.store.encryptsTransfers.Store(true)
			defaults.EncryptTransfers = nil
		}
		return response, err
	case "getFileInfo":
		// Told of a file's key, the library would go to the key server.
		response := new(hadooppb.StatResponse)
		_, err := send(response)
		if status := response.GetStatus(); status != nil {
			status.Encryption = nil
		} else if err == nil {
			delete(r.writing, name)
		}
		return response, err
	case "getBlockLocations":
		return r.store.locateReadable(ctx, name, request)
	case "mkdirs":
		// Under a default ACL, the NameNode starts from the mode before the umask.
		mkdir := as(new(hadooppb.MkdirRequest), request)
		mkdir.Unmasked, request = &hadooppb.Permission{Bits: new(uint32(0o777))}, mkdir
	case "create", "append":
		return r.startWriting(ctx, method, name, request)
	case "complete", "recoverLease", "delete":
		response := new(hadooppb.ResultResponse)
		_, err := send(response)
		if response.GetResult() {
			delete(r.writing, name)
		}
		return response, err
	case "renewLease":
		// The library asks every second, even if it only reads.
		if len(r.writing) == 0 || time.Since(r.renewed) < leaseRenewal {
			return new(emptypb.Empty), nil
		}
		r.renewed = time.Now()
	}
	return send(new(emptypb.Empty))
}

func (r *relay) startWriting(ctx context.Context, method, name string, request proto.Message) (proto.Message, error) {
	if isRaw(name) {
		return nil, errRaw
	}
	if method == "create" {
		// For a client that knows no version of encryption, the NameNode makes no file in a zone.
		create := as(new(hadooppb.CreateRequest), request)
		create.EncryptionVersions, create.Unmasked, request = nil, &hadooppb.Permission{Bits: new(uint32(0o666))}, create
	}
	response := new(emptypb.Empty)
	err := r.store.direct.Call(ctx, method, request, response)
	if isException(err, "org.apache.hadoop.hdfs.UnknownCryptoProtocolVersionException") {
		return nil, errEncrypted
	}
	if err == nil {
		r.writing[name], r.renewed = true, time.Now() // Opening a file renews the lease on all.
	}
	return response, err
}

// locateReadable is how every read finds its blocks, so none gets cipher text.
func (h *Store) locateReadable(ctx context.Context, name string, request proto.Message) (*hadooppb.LocateResponse, error) {
	if isRaw(name) {
		return nil, errRaw
	}
	response := new(hadooppb.LocateResponse)
	err := h.direct.Call(ctx, "getBlockLocations", request, response)
	if len(response.GetFile().GetEncryption()) > 0 {
		return nil, errEncrypted
	}
	return response, err
}

// isRaw reports whether name is one for which the NameNode does not say that a file is encrypted.
func isRaw(name string) bool { return strings.HasPrefix(path.Clean(name), "/.reserved/raw") }
