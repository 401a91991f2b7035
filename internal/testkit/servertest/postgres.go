package servertest

import (
	"database/sql"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver
)

// PostgresPassword is in the URL of every Postgres.
const PostgresPassword = "pg-secret-word"

// Postgres is a real server on loopback, which lasts as long as a test.
type Postgres struct {
	URL string
	DB  *sql.DB

	t           testing.TB
	bin, folder string
	port        string
	asOwner     []string
	postmaster  *exec.Cmd
}

// StartPostgres skips the test if PostgreSQL is not installed.
func StartPostgres(t testing.TB) *Postgres {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if path, err := exec.LookPath("initdb"); err == nil && len(found) == 0 {
		found = []string{path}
	}
	if len(found) == 0 {
		t.Skip("PostgreSQL is not installed")
	}
	address := FreeAddress(t)
	p := &Postgres{t: t, bin: filepath.Dir(found[len(found)-1]), URL: "postgres://test:" + PostgresPassword + "@" + address + "/postgres?sslmode=disable"}
	_, p.port, _ = net.SplitHostPort(address)
	var err error
	p.folder, err = os.MkdirTemp("", "postgres") // Another user cannot enter t.TempDir.
	p.must(err)
	t.Cleanup(func() {
		p.Stop()
		_ = os.RemoveAll(p.folder)
	})
	if os.Geteuid() == 0 { // PostgreSQL does not run as root.
		nobody, err := user.Lookup("nobody")
		p.must(err)
		id, _ := strconv.Atoi(nobody.Uid)
		p.must(os.Chown(p.folder, id, -1))
		p.asOwner = []string{"setpriv", "--reuid", nobody.Uid, "--regid", nobody.Gid, "--clear-groups", "--pdeathsig", "QUIT"}
	}
	p.must(os.WriteFile(filepath.Join(p.folder, "password"), []byte(PostgresPassword), 0o644))
	if out, err := p.command("initdb", "-D", "data", "-U", "test", "--pwfile", "password", "-A", "md5", "-E", "UTF8", "--no-locale", "--no-sync").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	p.DB, err = sql.Open("pgx", p.URL)
	p.must(err)
	p.DB.SetMaxIdleConns(0)
	p.Start()
	return p
}

func (p *Postgres) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	line := slices.Concat(p.asOwner, []string{filepath.Join(p.bin, program)}, args)
	command := exec.Command(line[0], line[1:]...)
	command.Dir = p.folder
	return command
}

// Start follows Stop, and returns once the server answers.
func (p *Postgres) Start() {
	p.t.Helper()
	p.postmaster = p.command("postgres", "-D", "data", "-h", "127.0.0.1", "-p", p.port, "-k", "", "-F", "-c", "shared_buffers=16MB")
	p.must(p.postmaster.Start())
	Eventually(p.t, "PostgreSQL answers", func() bool { return p.DB.PingContext(p.t.Context()) == nil })
}

// Stop ends all connections, and the server.
func (p *Postgres) Stop() {
	if p.postmaster != nil && p.postmaster.Process != nil {
		_ = p.postmaster.Process.Signal(os.Interrupt)
		_ = p.postmaster.Wait()
	}
	p.postmaster = nil
}
