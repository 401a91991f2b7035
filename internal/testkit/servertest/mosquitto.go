package servertest

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"testing"
)

// Mosquitto is an MQTT broker on loopback.
type Mosquitto struct {
	Address string

	t               *testing.T
	program, config string
	running         *exec.Cmd
}

// StartMosquitto skips the test where Mosquitto is not installed. settings are further lines of its configuration.
func StartMosquitto(t *testing.T, settings string) *Mosquitto {
	program, err := exec.LookPath("mosquitto")
	if err != nil {
		if program, err = exec.LookPath("/usr/sbin/mosquitto"); err != nil {
			t.Skip("Mosquitto is not installed")
		}
	}
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	m := &Mosquitto{Address: FreeAddress(t), t: t, program: program}
	host, port, _ := net.SplitHostPort(m.Address)
	m.config = WriteFile(t, fmt.Sprintf("user %s\nlog_dest none\npersistence_location %s\nmax_queued_messages 0\nallow_anonymous true\nlistener %s %s\n%s\n",
		me.Username, t.TempDir()+string(filepath.Separator), port, host, settings))
	t.Cleanup(m.Stop)
	m.Start()
	return m
}

// Start returns once the broker listens.
func (m *Mosquitto) Start() {
	m.running = exec.Command(m.program, "-c", m.config)
	m.running.Stderr = os.Stderr
	if err := m.running.Start(); err != nil {
		m.t.Fatal(err)
	}
	Eventually(m.t, "Mosquitto listens", func() bool {
		conn, err := net.Dial("tcp", m.Address)
		return err == nil && conn.Close() == nil
	})
}

// Stop ends the broker in good order, if it runs.
func (m *Mosquitto) Stop() {
	if m.running != nil {
		_ = m.running.Process.Signal(os.Interrupt) // It may have ended by itself.
		_ = m.running.Wait()
		m.running = nil
	}
}
