// Package heddlev1 is Heddle's gRPC contract, generated from the .proto files
// beside it. Most programs reach it through package api.
package heddlev1

// ProtocolVersion is the newest that this build speaks. Each call states the
// oldest and the newest that its caller works with, as the metadata
// "heddle-protocols: 1-2", and is refused if the server has none of them.
const ProtocolVersion = 1

// MaxSpecSize is the most bytes that an [ApplicationSpec] may take, encoded.
const MaxSpecSize = 128 << 10

// A [Demand] that passes these limits ends its ApplicationMaster's connection for good.
const (
	// MaxRequests is the most requests in it.
	MaxRequests = 50_000
	// MaxRequestSizes is the most different sizes of container or gang that they ask for.
	MaxRequestSizes = 256
)
