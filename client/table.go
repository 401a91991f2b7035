package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/exmlql/exmlqld/internal/base/apitype"
	"github.com/exmlql/exmlqld/internal/base/wire"
)

// Table is a named set of XML documents, each under a key.
// It has Name and Entries.
type Table = apitype.Table

// Entry is one document of a table.
// It has Name, Key and XML.
type Entry = apitype.Entry

// PutEntry stores a document in a table, which it creates if need be, and returns once that is in force.
func (c *Client) PutEntry(ctx context.Context, table, key string, xml []byte) (Change, error) {
	return callNamed[Change](ctx, c, wire.TablePut, table, keyToken(key), xml)
}

// Entry returns the document under a key.
func (c *Client) Entry(ctx context.Context, table, key string) (Entry, error) {
	return callNamed[Entry](ctx, c, wire.TableGet, table, keyToken(key), nil)
}

// DeleteEntry removes the document under a key.
func (c *Client) DeleteEntry(ctx context.Context, table, key string) (Change, error) {
	return callNamed[Change](ctx, c, wire.TableDelete, table, keyToken(key), nil)
}

// DeleteTable removes a table with all its entries.
func (c *Client) DeleteTable(ctx context.Context, table string) (Change, error) {
	return callNamed[Change](ctx, c, wire.TableDelete, table, "", nil)
}

// Tables yields every table in order of name. An error ends the list.
func (c *Client) Tables(ctx context.Context) iter.Seq2[Table, error] {
	return pages(ctx, c, wire.TableList, func(page apitype.TablePage) ([]Table, string) { return page.Tables, page.Next })
}

// Keys yields a table's keys in order. An error ends the list.
func (c *Client) Keys(ctx context.Context, table string) iter.Seq2[string, error] {
	subject, err := named(wire.TableGet, table)
	if err != nil {
		return func(yield func(string, error) bool) { yield("", err) }
	}
	return pages(ctx, c, subject, func(page apitype.KeyPage) ([]string, string) { return page.Keys, page.Next })
}

func keyToken(key string) string { return "." + wire.EscapeKey(key) }

// PutEntries stores documents by key, all at one place in the log, or none of them.
func (c *Client) PutEntries(ctx context.Context, table string, entries map[string][]byte) (Change, error) {
	return c.loadTable(ctx, table, entries, false)
}

// ReplaceTable is PutEntries that removes, at the same place, all that the table had before.
func (c *Client) ReplaceTable(ctx context.Context, table string, entries map[string][]byte) (Change, error) {
	return c.loadTable(ctx, table, entries, true)
}

func (c *Client) loadTable(ctx context.Context, table string, entries map[string][]byte, replace bool) (done Change, err error) {
	change := wire.TableChange{ID: rand.Text(), Replace: replace}
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if !utf8.ValidString(key) {
			return done, fmt.Errorf("the key %q is not UTF-8", key)
		}
		change.Entries = append(change.Entries, wire.EntryChange{Key: key, Payload: wire.PayloadOf(entries[key])})
	}
	for _, part := range change.Parts(wire.TablePartBytes(c.conn.MaxPayload())) {
		if done, err = callNamed[Change](ctx, c, wire.TableLoad, table, "", part); err != nil {
			break
		}
	}
	return done, err
}
