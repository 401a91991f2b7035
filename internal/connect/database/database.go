// Package database opens the PostgreSQL or SQLite that a connector names.
package database

import (
	"cmp"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/exmlql/exmlqld/internal/connect"
)

// Address is a PostgreSQL server's, or else the path of an SQLite file.
type Address struct {
	postgres *pgx.ConnConfig
	path     string
}

// Read takes the setting sql.
func Read(s *connect.Settings) Address {
	text := strings.TrimSpace(s.String("sql"))
	if path, isSQLite := strings.CutPrefix(text, "sqlite:"); isSQLite {
		if path = strings.TrimPrefix(path, "//"); path == "" || path == ":memory:" || strings.Contains(path, "?") {
			s.Fail("sql", "want the path of a file after sqlite:, and nothing else")
		}
		return Address{path: s.Resolve(path)}
	}
	if !strings.HasPrefix(text, "postgres://") && !strings.HasPrefix(text, "postgresql://") {
		s.Fail("sql", "want sqlite:FILE, or a URL that begins with postgres://")
		return Address{}
	}
	config, err := pgx.ParseConfig(text)
	if err != nil { // Its text may quote part of a password.
		s.Fail("sql", "PostgreSQL's URL cannot be read; check its parameters and the files that they name, and write any punctuation in a password as %%XX")
		return Address{}
	}
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "exmlqld")
	config.RuntimeParams["client_encoding"] = "UTF8"
	if !strings.Contains(text, "default_query_exec_mode") { // A prepared statement would not outlive a change of the schema.
		config.DefaultQueryExecMode = pgx.QueryExecModeDescribeExec
	}
	return Address{postgres: config}
}

// IsPostgres is false for SQLite.
func (a Address) IsPostgres() bool { return a.postgres != nil }

// File describes the SQLite file that is at the path now. It is nil if there is none, and for PostgreSQL.
func (a Address) File() fs.FileInfo {
	info, _ := os.Stat(a.path)
	return info
}

// Open contacts nothing. With isReadOnly, it does not create an SQLite file.
func (a Address) Open(isReadOnly bool) (db *sql.DB, err error) {
	if a.IsPostgres() {
		db = stdlib.OpenDB(*a.postgres)
	} else if db, err = a.openSQLite(isReadOnly); err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	return db, nil
}

func (a Address) openSQLite(isReadOnly bool) (*sql.DB, error) {
	options, needed := "mode=ro", a.path
	if !isReadOnly {
		// With a write-ahead log, a reader holds up no result. Each commit still reaches the disk.
		options, needed = "_txlock=immediate&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)", filepath.Dir(a.path)
	}
	if _, err := os.Stat(needed); err != nil { // SQLite would not say which file, or why.
		return nil, err
	}
	file := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(a.path), "/"), RawQuery: "_pragma=busy_timeout(5000)&" + options}
	return sql.Open("sqlite", file.String())
}

// Quote makes an identifier of any text.
func Quote(name string) string { return `"` + strings.ReplaceAll(name, `"`, `""`) + `"` }

// IsOfRow tells an error that a row's values have caused, such as by a constraint or a trigger. A column
// that may not be NULL is not one: it is no column of ours, and would refuse every row.
func IsOfRow(err error) bool {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		const badData, constraint, notNull, tooLarge, raised = "22", "23", "23502", "54000", "P0001"
		code := refusal.Code
		isUnpartitioned := code == "23514" && refusal.ConstraintName == "" // no partition has been made for it yet
		return strings.HasPrefix(code, badData) || strings.HasPrefix(code, constraint) && code != notNull && !isUnpartitioned || code == tooLarge || code == raised
	}
	if refusal, ok := errors.AsType[*sqlite.Error](err); ok {
		primary := refusal.Code() & 0xFF
		return primary == sqlite3.SQLITE_TOOBIG || primary == sqlite3.SQLITE_CONSTRAINT && refusal.Code() != sqlite3.SQLITE_CONSTRAINT_NOTNULL
	}
	return false
}
