package main

import (
	"bufio"
	"context"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func sitesExample(t *testing.T) {
	var ports []string
	for range 7 {
		_, port, _ := net.SplitHostPort(servertest.FreeAddress(t))
		ports = append(ports, port)
	}
	ctx, stop := context.WithTimeout(t.Context(), 2*servertest.Patience)
	defer stop()
	script, folder := exec.CommandContext(ctx, "../../examples/sites/run"), t.TempDir()
	script.Env, script.Stderr = append(os.Environ(), "PORTS="+strings.Join(ports, " "), "TMPDIR="+folder), t.Output()
	script.Cancel = func() error { return script.Process.Signal(syscall.SIGTERM) }
	output, err := script.StdoutPipe()
	if err == nil {
		err = script.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	missing := []string{"store is at nats://", "<alert room=", "climate of office runs at plant"}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if missing = slices.DeleteFunc(missing, func(text string) bool { return strings.Contains(lines.Text(), text) }); len(missing) == 0 {
			stop()
		}
	}
	_ = script.Wait() // it reports the cancelling
	if left, _ := os.ReadDir(folder); len(missing)+len(left) > 0 || !script.ProcessState.Success() {
		t.Errorf("it did not print %q, left %v behind, and ended with %v", missing, left, script.ProcessState)
	}
}
