package sink

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/database"
)

// sqlTarget stores results in a table, and with members in two more whose names begin with that one's.
type sqlTarget struct {
	*sink
	address database.Address
	// schema is empty, or quoted and followed by a dot.
	schema, table string
}

const (
	cursorTable = "exmlql_cursors"
	// PostgreSQL cuts a name at 63 bytes.
	longestTable = 63 - len("_documents")
)

func newSQL(s *connect.Settings) connect.Connector {
	t := &sqlTarget{address: database.Read(s), table: cmp.Or(s.String("table"), "results"), sink: newSink(s, true)}
	if schema, table, isQualified := strings.Cut(t.table, "."); isQualified && t.address.IsPostgres() {
		t.schema, t.table = database.Quote(schema)+".", table
	}
	if t.table == "" || len(t.table) > longestTable || strings.ContainsRune(t.table, 0) || strings.EqualFold(t.table, cursorTable) {
		s.Fail("table", "want a name of up to %d bytes, other than %s", longestTable, cursorTable)
	}
	t.target, t.batch = t, 8192
	return t.sink
}

func (t *sqlTarget) named(suffix string) string { return t.schema + database.Quote(t.table+suffix) }

func (t *sqlTarget) cursors() string { return t.schema + cursorTable }

// definitions have the time in each key, as identities and sequences are used again after a backup is restored.
func (t *sqlTarget) definitions() [][2]string {
	all := [][2]string{
		{t.cursors(), `(sink text NOT NULL, instance text NOT NULL, target text NOT NULL, position bigint NOT NULL, nanoseconds bigint NOT NULL, ` +
			`PRIMARY KEY (sink, instance, target))`},
		{t.named(""), `(id text NOT NULL, clock TIME NOT NULL, position bigint NOT NULL, subscription text NOT NULL, subject text NOT NULL, ` +
			`start TIME NOT NULL, finish TIME NOT NULL, member_count bigint NOT NULL, incomplete text, body text NOT NULL, PRIMARY KEY (id, clock))`},
		{t.named("_members"), `(id text NOT NULL, clock TIME NOT NULL, sequence bigint NOT NULL, stored TIME, PRIMARY KEY (id, clock, sequence)) NARROW`},
		{t.named("_documents"), `(sequence bigint NOT NULL, stored TIME NOT NULL, subject text NOT NULL, headers text, xml text NOT NULL, PRIMARY KEY (sequence, stored))`},
	}
	dialect := strings.NewReplacer("TIME", "text", "NARROW", "WITHOUT ROWID")
	if t.address.IsPostgres() {
		dialect = strings.NewReplacer("TIME", "timestamptz", "NARROW", "")
	}
	for i := range all {
		all[i][1] = dialect.Replace(all[i][1])
	}
	if !t.members {
		return all[:2]
	}
	return all
}

type sqlSession struct {
	*sqlTarget
	db       *sql.DB
	file     fs.FileInfo
	instance string
	// at is what the stored cursor must still be. If it is not, another node has written meanwhile.
	at wire.Position
}

func (t *sqlTarget) open(ctx context.Context) (session, error) {
	db, err := t.address.Open(false)
	if err != nil {
		return nil, err
	}
	err = db.PingContext(ctx)
	for _, table := range t.definitions() {
		if err != nil {
			break
		}
		// A user who may not create tables can still use those that are there.
		if _, lack := db.ExecContext(ctx, "SELECT 1 FROM "+table[0]+" LIMIT 0"); lack != nil {
			_, err = db.ExecContext(ctx, "CREATE TABLE IF NOT EXISTS "+table[0]+" "+table[1])
		}
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &sqlSession{sqlTarget: t, db: db, file: t.address.File()}, nil
}

func (s *sqlSession) close() { _ = s.db.Close() }

func nanoseconds(at wire.Position) int64 {
	if at.Time.IsZero() {
		return 0
	}
	return at.Time.UnixNano()
}

const ownCursor = "sink = $1 AND instance = $2 AND target = $3"

func (s *sqlSession) resume(ctx context.Context, instance string, otherwise wire.Position) (wire.Position, error) {
	s.instance = instance
	_, err := s.db.ExecContext(ctx, "INSERT INTO "+s.cursors()+" (sink, instance, target, position, nanoseconds) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
		s.name, instance, s.table, int64(otherwise.Sequence), nanoseconds(otherwise))
	if err != nil {
		return s.at, err
	}
	var stored int64
	err = s.db.QueryRowContext(ctx, "SELECT position, nanoseconds FROM "+s.cursors()+" WHERE "+ownCursor, s.name, instance, s.table).Scan(&s.at.Sequence, &stored)
	if stored != 0 {
		s.at.Time = time.Unix(0, stored).UTC()
	}
	return s.at, err
}

func (s *sqlSession) pass(ctx context.Context, at wire.Position) error { return s.store(ctx, at, nil) }

func (s *sqlSession) send(ctx context.Context, items []item) (int, error) {
	switch err := s.store(ctx, items[len(items)-1].Position, items); {
	case err == nil:
		return len(items), nil
	case database.IsOfRow(err):
		return 0, refusal{err}
	default:
		return 0, err
	}
}

func (s *sqlSession) store(ctx context.Context, through wire.Position, items []item) error {
	if s.file != nil && !os.SameFile(s.file, s.address.File()) { // SQLite would go on writing where nobody looks.
		return errors.New("the SQLite file has been removed or replaced, so it is opened again")
	}
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // It does nothing after a commit.
	moved, err := tx.ExecContext(ctx, "UPDATE "+s.cursors()+" SET position = $4, nanoseconds = $5 WHERE "+ownCursor+" AND position = $6 AND nanoseconds = $7",
		s.name, s.instance, s.table, int64(through.Sequence), nanoseconds(through), int64(s.at.Sequence), nanoseconds(s.at))
	if err != nil {
		return err
	}
	if n, err := moved.RowsAffected(); err != nil || n != 1 {
		return cmp.Or(err, errors.New("the cursor in the database has been moved by another writer, so it is read again"))
	}
	if err := s.insertResults(ctx, tx, items); err != nil {
		return err
	}
	if s.members {
		if err := s.insertMembers(ctx, tx, items); err != nil {
			return err
		}
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.at = through
	return nil
}

func (s *sqlSession) insertResults(ctx context.Context, tx *sql.Tx, items []item) error {
	values := make([]any, 0, 10*len(items))
	for _, i := range items {
		values = append(values, i.ID(), s.time(i.Clock()), int64(i.Sequence), i.Header.Get(wire.Subscription), i.Subject,
			s.time(i.TimeOf(wire.Start)), s.time(i.TimeOf(wire.Finish)), int64(i.Count(wire.MemberCount)), orNull(i.Header.Get(wire.Incomplete)), string(i.body))
	}
	return s.insert(ctx, tx, "", "id, clock", "position, subscription, subject, start, finish, member_count, incomplete, body", values)
}

func (s *sqlSession) insertMembers(ctx context.Context, tx *sql.Tx, items []item) error {
	var links, contents []any
	for _, d := range documents(items) {
		var headers any
		if len(d.Header) > 0 {
			headers = string(wire.JSON(d.Header))
		}
		contents = append(contents, int64(d.Sequence), s.time(d.Time), d.Subject, headers, string(d.Data))
	}
	for _, i := range items {
		for _, sequence := range i.Members() {
			links = append(links, i.ID(), s.time(i.Clock()), int64(sequence), s.time(i.members[sequence].Time))
		}
	}
	if err := s.insert(ctx, tx, "_documents", "sequence, stored", "subject, headers, xml", contents); err != nil {
		return err
	}
	return s.insert(ctx, tx, "_members", "id, clock, sequence", "stored", links)
}

// insert takes the values of one row after another, and leaves out the rows whose keys are there.
func (s *sqlSession) insert(ctx context.Context, tx *sql.Tx, suffix, key, rest string, values []any) (err error) {
	width, rows := strings.Count(key+","+rest, ",")+1, 16
	if s.address.IsPostgres() { // There each statement is a round trip.
		rows = 1024
	}
	var statement *sql.Stmt // The transaction closes it.
	for chunk := range slices.Chunk(values, rows*width) {
		if statement == nil || len(chunk) < rows*width {
			statement, err = tx.PrepareContext(ctx, fmt.Sprintf("INSERT INTO %s (%s, %s) VALUES %s ON CONFLICT (%[2]s) DO NOTHING",
				s.named(suffix), key, rest, s.placeholders(len(chunk), width)))
		}
		if err == nil {
			_, err = statement.ExecContext(ctx, chunk...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *sqlSession) placeholders(count, width int) string {
	text := []byte("(")
	for i := range count {
		if i > 0 && i%width == 0 {
			text = append(text, "),("...)
		} else if i > 0 {
			text = append(text, ',')
		}
		if s.address.IsPostgres() {
			text = strconv.AppendInt(append(text, '$'), int64(i+1), 10)
		} else {
			text = append(text, '?')
		}
	}
	return string(text) + ")"
}

// time gives SQLite a text that sorts.
func (s *sqlSession) time(t time.Time) any {
	switch {
	case t.IsZero():
		return nil
	case s.address.IsPostgres():
		return t
	}
	// This layout is written much faster than any other, but leaves out zeros at the end.
	text, padded := t.UTC().Format(time.RFC3339Nano), []byte("2006-01-02T15:04:05.000000000Z")
	copy(padded, strings.TrimSuffix(text, "Z"))
	return string(padded)
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}
