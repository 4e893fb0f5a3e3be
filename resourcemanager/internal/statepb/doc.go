// Package statepb is the stored form of the ResourceManager's Raft log and
// snapshots, generated from state.proto.
package statepb
