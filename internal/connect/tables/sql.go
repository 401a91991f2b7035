package tables

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/connect"
	"github.com/exmlql/exmlqld/internal/connect/database"
	"github.com/exmlql/exmlqld/internal/xml/rows"
)

type sqlTable struct {
	address        database.Address
	query          string
	key            []string
	every, timeout time.Duration
}

func newSQL(s *connect.Settings) connect.Connector {
	t := &sqlTable{address: database.Read(s), query: s.String("query"), key: s.Strings("key")}
	t.every, t.timeout = s.Duration("every", usualInterval), s.Duration("timeout", time.Minute)
	s.Require("query", "key")
	return t
}

func (t *sqlTable) Run(ctx context.Context, env *connect.Env) error {
	db, err := t.address.Open(true)
	if err != nil {
		return err
	}
	defer db.Close()
	if !t.address.IsPostgres() {
		db.SetMaxIdleConns(0) // The file may be replaced by another.
	}
	return follow(ctx, env, t.every, func() (*content, error) { return t.read(ctx, db) })
}

func (t *sqlTable) read(ctx context.Context, db *sql.DB) (*content, error) {
	ctx, cancel := context.WithTimeout(ctx, t.timeout)
	defer cancel()
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }() // It has changed nothing.
	found, err := tx.QueryContext(ctx, t.query)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	shape, err := t.shapeOf(found)
	if err != nil {
		return nil, err
	}
	c := &content{rows: map[string][]byte{}, faults: map[string]error{}}
	values, targets := make([]any, len(shape.columns)), make([]any, len(shape.columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for found.Next() {
		if err := found.Scan(targets...); err != nil {
			return nil, err
		}
		shape.add(c, values)
	}
	return c, found.Err()
}

// A shape is that of a query's rows.
type shape struct {
	columns rows.Columns
	// types are the database's own names.
	types      []string
	key        []int
	isPostgres bool
}

func (t *sqlTable) shapeOf(found *sql.Rows) (s shape, err error) {
	described, err := found.ColumnTypes()
	if err != nil {
		return s, err
	}
	var headings []string
	s.isPostgres = t.address.IsPostgres()
	for _, column := range described {
		headings, s.types = append(headings, cmp.Or(strings.TrimSpace(column.Name()), "_")), append(s.types, column.DatabaseTypeName())
	}
	if s.columns, err = rows.NewColumns(headings); err != nil {
		return s, err
	}
	for _, heading := range t.key {
		column, err := s.columns.Find(heading)
		if err != nil {
			return s, err
		}
		s.key = append(s.key, column)
	}
	return s, nil
}

// nullKey is no key of a row, as those are UTF-8.
const nullKey = "\xFF"

var keyEscapes = strings.NewReplacer(`\`, `\\`, ",", `\,`)

func (s shape) add(c *content, values []any) {
	var parts []string
	for _, column := range s.key {
		if values[column] == nil {
			c.faults[nullKey] = fmt.Errorf("a row is left out, as its key %s is NULL", s.columns[column])
			return
		}
		part := strings.ToValidUTF8(s.text(column, values[column]), "\uFFFD")
		if len(s.key) > 1 {
			part = keyEscapes.Replace(part)
		}
		parts = append(parts, part)
	}
	key := strings.Join(parts, ",")
	xml := s.columns.XML(func(i int) (string, bool) { return s.text(i, values[i]), values[i] != nil })
	if other := c.rows[key]; other != nil && !bytes.Equal(other, xml) {
		c.faults[key] = fmt.Errorf("different rows have the key %.80q, so the table keeps what it had there; name more columns in key", key)
	}
	c.rows[key] = xml
}

// text writes a value so that a query reads it as the same number or time. The drivers give NUMERIC as text.
func (s shape) text(column int, value any) string {
	kind := s.types[column]
	switch value := value.(type) {
	case string:
		return value
	case float64:
		if kind == "FLOAT4" && s.isPostgres {
			return strconv.FormatFloat(value, 'f', -1, 32)
		}
		return strconv.FormatFloat(value, 'f', -1, 64)
	case []byte:
		if kind == "BYTEA" || !s.isPostgres || !utf8.Valid(value) {
			return base64.StdEncoding.EncodeToString(value)
		}
		return string(value)
	case time.Time:
		if hour, minute, second := value.Clock(); kind == "DATE" && hour+minute+second == 0 {
			return value.Format(time.DateOnly)
		} else if kind == "TIMESTAMP" && s.isPostgres { // It has no zone.
			return value.Format("2006-01-02T15:04:05.999999999")
		}
		return value.UTC().Format(time.RFC3339Nano)
	}
	return fmt.Sprint(value)
}
