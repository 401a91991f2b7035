package main

import (
	"database/sql"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

func TestThePaymentsExample(t *testing.T) {
	t.Parallel()
	_, port, _ := net.SplitHostPort(servertest.FreeAddress(t))
	_, web, _ := net.SplitHostPort(servertest.FreeAddress(t))
	folder, output := t.TempDir(), filepath.Join(t.TempDir(), "output")
	printed, err := os.Create(output)
	if err != nil {
		t.Fatal(err)
	}
	defer printed.Close()
	script := exec.CommandContext(t.Context(), "../../examples/payments/run", folder)
	script.Env, script.Stdout, script.Stderr = append(os.Environ(), "PORTS="+port+" "+web, "PAGER_URL="), printed, t.Output()
	script.Cancel = func() error { return script.Process.Signal(syscall.SIGTERM) }
	if err := script.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = script.Wait() }) // It reports the cancelling.
	servertest.Eventually(t, "the webhook has been called", func() bool {
		text, _ := os.ReadFile(output)
		return strings.Contains(string(text), `<paged payment="p2" customer="Café Nord"/>`)
	})
	db, err := sql.Open("sqlite", "file:"+filepath.Join(folder, "audit.db")+"?mode=ro")
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	servertest.Eventually(t, "the audit has both results, with their members", func() bool {
		const query = `SELECT string_agg(subscription || ':' || substr(xml, 2, instr(xml, ' ') - 1), '' ORDER BY position, sequence)
			FROM results JOIN results_members USING (id, clock) JOIN results_documents USING (sequence, stored)`
		var got string
		return db.QueryRowContext(t.Context(), query).Scan(&got) == nil && got == "overlimit:payment settled:payment settled:confirmation "
	})
}
