package programs_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/exmlql/exmlqld/server"
)

func TestPrograms(t *testing.T) {
	const paid = `exmlql.out.paid <paid id="42"/>`
	for command, want := range map[string]string{"go run ./embed": `9:16AM <unpaid id="2"/>`, "go run ./client": paid, "node node/main.js": paid} {
		t.Run(command, func(t *testing.T) {
			words := strings.Fields(command)
			if _, err := os.Stat("node/node_modules"); err != nil && words[0] == "node" {
				t.Skip("run npm install in examples/programs/node first")
			}
			running, err := server.Start(t.Context(), server.Options{DataDir: t.TempDir(), Listen: "127.0.0.1:0"})
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = running.Stop() }()
			program := exec.CommandContext(t.Context(), words[0], words[1:]...)
			program.Env, program.Stderr = append(os.Environ(), "NATS_URL="+running.URL()), t.Output()
			if got, err := program.Output(); err != nil || string(got) != want+"\n" {
				t.Errorf("printed %q, and ended with %v", got, err)
			}
		})
	}
}
