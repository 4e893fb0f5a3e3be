// Package heddlev1 is Heddle's gRPC contract, generated from the .proto files
// beside it. Most programs reach it through package api.
package heddlev1

// ProtocolVersion is what this build states in a hello.
const ProtocolVersion = 1
