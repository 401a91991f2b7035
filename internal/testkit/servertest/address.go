package servertest

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// The ports are below those that the system hands out, so no connection takes one before its server starts, or while that restarts.
const (
	firstPort = 15_000
	endPort   = 32_000
	blockSize = 1000
)

var portsTaken atomic.Int32

// blockClaim listens on the first port of a block for as long as the process lives, which keeps other packages' tests out of it.
var blockClaim = sync.OnceValues(func() (claim net.Listener, err error) {
	for port := firstPort; port < endPort && claim == nil; port += blockSize {
		claim, err = net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	}
	return claim, err
})

// FreeAddress returns one on loopback for a server that must be told its port.
func FreeAddress(t testing.TB) string {
	claim, err := blockClaim()
	if err != nil {
		t.Fatal(err)
	}
	first := claim.Addr().(*net.TCPAddr).Port + 1
	for range blockSize {
		address := fmt.Sprint("127.0.0.1:", first+int(portsTaken.Add(1))%(blockSize-1))
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
	t.Fatal("there is no free port")
	return ""
}
