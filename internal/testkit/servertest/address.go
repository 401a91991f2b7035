package servertest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

var firstPort, portsTaken = rand.Int32N(15_000), atomic.Int32{}

// FreeAddress returns one on loopback for a server that must be told its port. It is below the ports
// that the system hands out, so no connection takes it before the server starts, or while it restarts.
func FreeAddress(t testing.TB) string {
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", 15_000+(firstPort+portsTaken.Add(1))%15_000)
		if listener, err := net.Listen("tcp", address); err == nil {
			_ = listener.Close()
			return address
		}
	}
	t.Fatal("there is no free port")
	return ""
}
