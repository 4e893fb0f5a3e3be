// Package hadooppb has the messages of Hadoop's RPC that Heddle sends and reads,
// with only the fields that it uses. Their numbers and wire types are Hadoop's.
package hadooppb
