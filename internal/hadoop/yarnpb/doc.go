// Package yarnpb has the messages of YARN's protocols that Heddle serves, with only the
// fields that it uses. Their names, numbers, wire types and defaults are Hadoop's. Java
// gives null for most fields that are not set, so answers set even the empty ones.
package yarnpb
