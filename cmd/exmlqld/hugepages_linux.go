package main

import (
	"runtime/metrics"
	"unsafe"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// smallHeap fits the processor's table of pages as it is.
const smallHeap = 8 << 20

// hugePages moves the heap to huge pages as it grows. Most systems give those only on request, and without them
// a tenth of the time with many subscriptions goes to looking up pages. It changes nothing but speed.
type hugePages struct {
	total [1]metrics.Sample
	moved uint64
}

func (h *hugePages) follow() {
	h.total[0].Name = "/memory/classes/total:bytes"
	metrics.Read(h.total[:])
	size := h.total[0].Value.Uint64()
	if size < h.moved+h.moved/8+smallHeap/2 || size < 2*smallHeap {
		return
	}
	h.moved = size
	self, err := procfs.Self()
	if err != nil {
		return
	}
	mappings, _ := self.ProcMaps()
	inHeap := uintptr(unsafe.Pointer(h))
	for _, m := range mappings {
		if m.StartAddr <= inHeap && inHeap < m.EndAddr {
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, m.StartAddr, m.EndAddr-m.StartAddr, unix.MADV_COLLAPSE) // Linux has it from 6.1.
		}
	}
}
