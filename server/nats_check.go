package server

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/exmlql/exmlqld/internal/base/wire"
)

// leastNATS is the first with fast batches, which hold the results.
var leastNATS = []int{2, 14, 0}

// A protocol line has a subject, and at most lineOverhead beside it. Those of the server's own subjects take up to ownLineBytes.
const lineOverhead, ownLineBytes = 128, 1024

// checkVersion takes a version such as 2.14.1 or 2.15.0-RC.1.
func checkVersion(version string) error {
	found := make([]int, len(leastNATS))
	_, _ = fmt.Sscanf(version, "%d.%d.%d", &found[0], &found[1], &found[2]) // What cannot be read is too low.
	if slices.Compare(found, leastNATS) < 0 {
		return fmt.Errorf("it is NATS %s, and exmlqld needs 2.14 or later, on every server of a cluster", version)
	}
	return nil
}

// checkControlLine tries the longest line on a connection of its own, since NATS closes one that sends too long a line.
func checkControlLine(address string, login []nats.Option, subjectBytes int) error {
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	conn, err := nats.Connect(address, append(slices.Clone(login), nats.NoReconnect(), quiet)...)
	if err != nil {
		return err
	}
	defer conn.Close()
	needed := max(subjectBytes+lineOverhead, ownLineBytes)
	if _, err := conn.SubscribeSync(wire.InboxPrefix + "." + strings.Repeat("x", needed-len(wire.InboxPrefix+".  1"))); err != nil {
		return err
	}
	if conn.Flush() != nil && strings.Contains(strings.ToLower(fmt.Sprint(conn.LastError())), "control line") {
		return fmt.Errorf("its max_control_line is below %d; raise that, or lower --max-subject-size", needed)
	}
	return nil
}
