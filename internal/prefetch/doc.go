// Package prefetch tells the processor of memory that is about to be read, so
// that it waits for several cache lines at once. It changes nothing but speed.
package prefetch
