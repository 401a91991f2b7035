// Package durable keeps a deterministic machine going across crashes: a partition, the directory, or a site's merge.
//
// A machine is a function of one input stream. Its state is saved now and then in a Series of snapshots, at a Pace,
// and a Writer stores its outputs. A start is always a recovery: Recover restores the best snapshot, the input is
// read again from there, and the Writer leaves out the outputs that its stream shows to be stored.
//
// Three things always hold. A snapshot is stored only after every output that came before it. The input is kept
// back to the older of two snapshots. An output has the same identity however often it is computed.
package durable
