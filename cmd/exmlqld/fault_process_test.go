//go:build unix

package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime/metrics"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"

	"github.com/exmlql/exmlqld/internal/testkit/servertest"
)

// memoryLimit is the heap at which a fragile process dies.
const memoryLimit = 160 << 20

func init() {
	programs["fragile-exmlqld"] = fragile(main)
	programs["fragile-nats"] = fragile(runNATS)
}

// fragile makes a program die when it needs much memory, as in a container, and gives it a full disk at SIGUSR1.
func fragile(program func()) func() {
	return func() {
		signals := make(chan os.Signal, 1)
		signal.Notify(signals, syscall.SIGUSR1)
		go func() {
			<-signals
			_ = syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{})
		}()
		go func() {
			parent, heap := os.Getppid(), []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
			for range time.Tick(20 * time.Millisecond) {
				metrics.Read(heap)
				if heap[0].Value.Uint64() > memoryLimit || os.Getppid() != parent { // A test that times out cleans nothing up.
					_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
				}
			}
		}()
		program()
	}
}

func runNATS() {
	options, err := natsserver.ProcessConfigFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	running, err := natsserver.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	running.ConfigureLogger()
	running.Start()
	running.WaitForShutdown()
}

// A member is a process of a system, which keeps its folder and its addresses when it is started again.
type member struct {
	t                        *testing.T
	name, data, listen, http string
	args                     []string

	command *exec.Cmd
	// ended is closed when the process has, and isStopped says that the test knows.
	ended      chan struct{}
	isStopped  bool
	lastReason string

	mu     sync.Mutex
	output []byte
}

func newMember(t *testing.T, name string) *member {
	m := &member{t: t, name: name, data: t.TempDir(), listen: servertest.FreeAddress(t), isStopped: true}
	t.Cleanup(func() {
		m.kill()
		if t.Failed() {
			t.Logf("%s said:\n%s", name, m.said())
		}
	})
	return m
}

func newServer(t *testing.T, name string, args ...string) *member {
	m := newMember(t, name)
	m.http = servertest.FreeAddress(t)
	m.args = append([]string{
		"fragile-exmlqld", "serve", "--data", m.data, "--http", m.http, "--node", name,
		"--grace=0", "--min-free=1", "--snapshot-interval=1s", "--max-rows=2000000000",
	}, args...)
	if !slices.Contains(args, "--connect") {
		m.args = append(m.args, "--listen", m.listen)
	}
	return m
}

func (m *member) Write(text []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.output = append(m.output, text...)
	return len(text), nil
}

func (m *member) said() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return string(m.output)
}

func (m *member) start() {
	command, ended := exec.Command(m.args[0], m.args[1:]...), make(chan struct{})
	command.Stderr = m
	if err := command.Start(); err != nil {
		m.t.Fatal(err)
	}
	m.command, m.ended, m.isStopped = command, ended, false
	go func() {
		fmt.Fprintln(m, "the process has ended:", command.Wait())
		close(ended)
	}()
}

func (m *member) hasEnded() bool {
	select {
	case <-m.ended:
		return true
	default:
		return false
	}
}

// signal does nothing to a process that has ended.
func (m *member) signal(s syscall.Signal) { _ = m.command.Process.Signal(s) }

func (m *member) kill() {
	if !m.isStopped {
		m.isStopped = true
		m.signal(syscall.SIGKILL)
		<-m.ended
	}
}

// get returns the body of a page, if its status is 200.
func (m *member) get(path string) (body string, isOK bool) {
	response, err := (&http.Client{Timeout: 5 * time.Second}).Get("http://" + m.http + path)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return string(text), response.StatusCode == http.StatusOK
}

func (m *member) isReady() bool {
	reason, isOK := m.get("/readyz")
	if reason != m.lastReason {
		fmt.Fprintf(m, "%s /readyz says %q\n", time.Now().Format(time.DateTime), reason)
	}
	m.lastReason = reason
	return isOK
}
