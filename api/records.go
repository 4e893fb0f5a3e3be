package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/heddle/heddle/api/heddlev1"
	"github.com/heddle/heddle/internal/cluster/rpc"
)

// PutRecord stores a record, whole and durably, in place of any of that name.
// Records are how an ApplicationMaster passes state to its successors: they
// outlive its node, but not its application. A name is made of letters, digits,
// dots, dashes and underscores.
func (c *Container) PutRecord(ctx context.Context, name string, data []byte) error {
	return c.callOwnNode(ctx, "store record "+name, func(node heddlev1.NodeServiceClient) error {
		stream, err := node.PutRecord(ctx)
		if err != nil {
			return err
		}
		if err = stream.Send(&heddlev1.PutRecordRequest{Name: name}); err == nil {
			err = rpc.SendChunks(bytes.NewReader(data), func(chunk []byte) error {
				return stream.Send(&heddlev1.PutRecordRequest{Data: chunk})
			})
		}
		// After io.EOF the cause comes from the receiving side.
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		_, err = stream.CloseAndRecv()
		return err
	})
}

// Record returns one of the application's records.
func (c *Container) Record(ctx context.Context, name string) ([]byte, error) {
	var data bytes.Buffer
	err := c.callOwnNode(ctx, "read record "+name, func(node heddlev1.NodeServiceClient) error {
		stream, err := node.GetRecord(ctx, &heddlev1.GetRecordRequest{Name: name})
		if err != nil {
			return err
		}
		data.Reset()
		return rpc.ReceiveChunks(&data, stream.Recv)
	})
	if err != nil {
		return nil, err
	}
	return data.Bytes(), nil
}

// Records returns the names of the application's records, in order.
func (c *Container) Records(ctx context.Context) (names []string, err error) {
	err = c.callOwnNode(ctx, "list records", func(node heddlev1.NodeServiceClient) error {
		listing, err := node.ListRecords(ctx, &heddlev1.ListRecordsRequest{})
		names = listing.GetNames()
		return err
	})
	return names, err
}

func (c *Container) callOwnNode(ctx context.Context, action string, call func(heddlev1.NodeServiceClient) error) error {
	if err := c.callNode(ctx, c.context.GetContainer().GetNode(), call); err != nil {
		return fmt.Errorf("%s: %w", action, err)
	}
	return nil
}

// PutReport stores this attempt's report in place of its last. The web pages
// draw the application from it, while it runs and afterwards.
func (c *Container) PutReport(ctx context.Context, report *heddlev1.Report) error {
	return c.callOwnNode(ctx, "store the report", func(node heddlev1.NodeServiceClient) error {
		_, err := node.PutReport(ctx, report)
		return err
	})
}

// Report returns the report of one of an application's ApplicationMasters, or
// the latest if attempt is zero. It fails with [ErrNotFound] if there is none.
func (c *Client) Report(ctx context.Context, id string, attempt uint32) (*heddlev1.Report, error) {
	return c.service.GetReport(ctx, &heddlev1.GetReportRequest{ApplicationId: id, MasterAttempt: attempt})
}
