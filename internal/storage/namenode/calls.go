package namenode

import (
	"context"
	"errors"
	"math"

	"google.golang.org/protobuf/encoding/protowire"
)

// Rename returns a function that moves from to to. However often that is
// called, the rename takes effect once.
func (c *Client) Rename(from, to string, replace bool) func(context.Context) error {
	call := c.newCall("rename2", message{}.withString(1, from).withString(2, to).withUint(3, protowire.EncodeBool(replace)))
	return func(ctx context.Context) error {
		_, err := c.send(ctx, call)
		return err
	}
}

// A Block is a stretch of a file and the DataNodes that hold it.
type Block struct {
	Offset, Length int64
	DataNodes      []DataNode
}

// A DataNode is described as it registered.
type DataNode struct{ Host, Address, Rack string }

// ErrBeingWritten marks a file that its writer has not closed. The NameNode's
// length for it ends at a block's edge, or wherever the writer last reported.
var ErrBeingWritten = errors.New("the file is still being written, so its end is not known; " +
	"wait until it is closed, or if its writer has died, run Hadoop's 'hdfs debug recoverLease -path FILE'")

// locate returns the LocatedBlocksProto for the first bytes of a closed file.
func (c *Client) locate(ctx context.Context, name string, length uint64) (message, error) {
	request := message{}.withString(1, name).withUint(2, 0).withUint(3, length)
	response, err := c.send(ctx, c.newCall("getBlockLocations", request))
	if err != nil {
		return nil, err
	}
	if underConstruction := response.child(1).uint(3); underConstruction != 0 {
		return nil, ErrBeingWritten
	}
	return response.child(1), nil
}

// CheckClosed fails with [ErrBeingWritten] unless the file is closed.
func (c *Client) CheckClosed(ctx context.Context, name string) error {
	_, err := c.locate(ctx, name, 1)
	return err
}

// Blocks returns all blocks of a closed file, in order.
func (c *Client) Blocks(ctx context.Context, name string) ([]Block, error) {
	file, err := c.locate(ctx, name, math.MaxInt64)
	if err != nil {
		return nil, err
	}
	var blocks []Block
	for _, located := range file.children(2) { // LocatedBlockProto
		block := Block{Offset: int64(located.uint(2)), Length: int64(located.child(1).uint(4))}
		for _, info := range located.children(3) { // DatanodeInfoProto
			id := info.child(1)
			block.DataNodes = append(block.DataNodes, DataNode{
				Address: string(id.child(1)), Host: string(id.child(2)), Rack: string(info.child(8)),
			})
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}
