package main

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/exmlql/exmlqld/server"
)

// programs are on the path of every test.
var programs = map[string]func(){"exmlqld": main}

func TestMain(m *testing.M) { testscript.Main(m, programs) }

func isLongForm() bool { return os.Getenv("EXMLQLD_TEST_CLUSTER") != "" }

func TestScripts(t *testing.T) {
	root, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("ROOT", root)
			// This is no URL, so a script that starts no server cannot reach somebody's real one.
			env.Setenv("NATS_URL", "nats://[unset")
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"server": scriptServer, "status": scriptStatus},
	})
}

// scriptServer starts a server and sets $NATS_URL. "server stopped" stops it again at once.
func scriptServer(ts *testscript.TestScript, _ bool, args []string) {
	running, err := server.Start(context.Background(), server.Options{DataDir: ts.MkAbs(".data"), Listen: "127.0.0.1:0"})
	ts.Check(err)
	ts.Setenv("NATS_URL", running.URL())
	if len(args) > 0 {
		ts.Check(running.Stop())
		return
	}
	ts.Defer(func() { _ = running.Stop() })
}

// scriptStatus runs "status N COMMAND...", which must exit with N.
func scriptStatus(ts *testscript.TestScript, _ bool, args []string) {
	if err := ts.Exec(args[1], args[2:]...); err == nil || err.Error() != "exit status "+args[0] {
		ts.Fatalf("got %v, want exit status %s", err, args[0])
	}
}
