package hdfs

import (
	"context"
	"errors"
	"math"

	"github.com/heddle/heddle/internal/hadoop/hadooppb"
	"github.com/heddle/heddle/internal/storage"
	"github.com/heddle/heddle/internal/storage/internal/remote"
)

// This file has the calls that the client library does not offer: a rename that
// never replaces and can be repeated, and the lookup of a file's blocks.

const clientProtocol = "org.apache.hadoop.hdfs.protocol.ClientProtocol"

// errBeingWritten marks a file that its writer has not closed. The NameNode's
// length for it ends at a block's edge, or wherever the writer last reported.
var errBeingWritten = errors.New("the file is still being written, so its end is not known; " +
	"wait until it is closed, or if its writer has died, run Hadoop's 'hdfs debug recoverLease -path FILE'")

// rename sends the same call on every try, so that it takes effect once.
func (h *Store) rename(ctx context.Context, from, to storage.Path, replace bool) error {
	if err := remote.CheckName(to); err != nil {
		return storage.PathError("rename", to, err)
	}
	return h.send(ctx, "rename", from, "rename2", &hadooppb.RenameRequest{From: new(from.Name()), To: new(to.Name()), Replace: &replace})
}

// locate returns the blocks that hold the first length bytes of a closed file.
func (h *Store) locate(ctx context.Context, p storage.Path, length uint64) ([]*hadooppb.LocatedBlock, error) {
	request := &hadooppb.LocateRequest{Path: new(p.Name()), Offset: new(uint64(0)), Length: &length}
	response, err := h.locateReadable(ctx, p.Name(), request)
	if err != nil {
		return nil, err
	}
	if response.GetFile().GetBeingWritten() {
		return nil, errBeingWritten
	}
	return response.GetFile().GetBlocks(), nil
}

// Blocks implements [storage.Locator].
func (h *Store) Blocks(ctx context.Context, p storage.Path) (blocks []storage.Block, err error) {
	var located []*hadooppb.LocatedBlock
	err = h.do(ctx, "locate", p, func(*connection) (err error) {
		located, err = h.locate(ctx, p, math.MaxInt64)
		return err
	})
	for _, b := range located {
		block := storage.Block{Offset: int64(b.GetOffset()), Length: int64(b.GetBlock().GetLength())}
		for _, n := range b.GetDataNodes() {
			block.Replicas = append(block.Replicas, storage.Replica{Host: n.GetId().GetHost(), Address: n.GetId().GetIp(), Rack: n.GetRack()})
		}
		blocks = append(blocks, block)
	}
	return blocks, err
}
