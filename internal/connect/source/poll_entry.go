package source

import (
	"bytes"
	"context"
	"net/mail"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/exmlql/exmlqld/internal/base/wire"
	"github.com/exmlql/exmlqld/internal/xml/xmlscan"
)

const (
	// entryPrefix begins the key for an entry's content. The value is the hash of its id, or noID.
	entryPrefix, noID = "entry ", "-"
	// rememberedEntries is how many are remembered after they have left the feed, in case they come back.
	rememberedEntries = 50_000
)

// An entry is a document of a response. It has XML only if it is new or changed.
type entry struct {
	wire.Message
	key, id string
	updated time.Time
}

// entryOf takes the document that the splitter has just given. With no each, all have one id, so a change back is a change too.
func (f *feed) entryOf(document wire.Message) entry {
	tree := &f.splitter.tree
	e := entry{key: entryPrefix + hexadecimal(contentHash(tree)), id: "whole"}
	if f.each != "" {
		e.id = noID
		if id := field(tree, "id", "guid", "identifier", "about"); id != "" {
			e.id = hexadecimal(xxhash.Sum64String(id))
		}
	}
	if f.batch.get(e.key) != "" {
		return e
	}
	document.Data = bytes.Clone(document.Data)
	e.Message = document
	text := field(tree, "updated", "pubDate", "date", "published")
	var err error
	if e.updated, err = time.Parse(time.RFC3339, text); err != nil {
		e.updated, _ = mail.ParseDate(text)
	}
	return e
}

// field returns the value of the root's child or attribute that has the first of some names.
func field(tree *xmlscan.Document, names ...string) string {
	root := tree.Elements[0]
	for _, name := range names {
		for child := int32(1); child < root.Next; child = tree.Elements[child].Next {
			if tree.Local(child) == name {
				return tree.Value(child)
			}
		}
		for a := root.Attr; a < root.AttrEnd; a++ {
			if tree.AttrLocal(a) == name {
				return tree.AttrValue(a)
			}
		}
	}
	return ""
}

// contentHash is the same whatever the encoding, the prefixes, the order of attributes, the indenting and the comments.
func contentHash(tree *xmlscan.Document) uint64 {
	digest := xxhash.New()
	tree.Walk(func(t xmlscan.Token) {
		text := ""
		switch t.Kind {
		case xmlscan.Start:
			var attributes uint64
			for a := tree.Elements[t.Element].Attr; a < tree.Elements[t.Element].AttrEnd; a++ {
				attributes += xxhash.Sum64String(tree.AttrURI(a) + "\x00" + tree.AttrLocal(a) + "\x00" + tree.AttrText(a))
			}
			text = "\x01" + tree.URI(t.Element) + "\x00" + tree.Local(t.Element) + "\x00" + hexadecimal(attributes) + "\x00"
		case xmlscan.End:
			text = "\x02"
		case xmlscan.Text:
			text = strings.Trim(t.Text, " \t\r\n")
		}
		_, _ = digest.WriteString(text)
	})
	return digest.Sum64()
}

// storeEntries stores those that the cursor lacks. A feed lists the newest first, so they are sorted if all have a time.
func (f *feed) storeEntries(ctx context.Context, entries []entry) error {
	if len(entries) == 0 {
		return nil
	}
	b, keys, ids := f.batch, map[string]bool{requestKey: true, etagKey: true, modifiedKey: true}, map[string]bool{}
	for _, e := range entries {
		keys[e.key], ids[e.id] = true, e.id != noID
	}
	var replaced []string
	for key := range b.cursor {
		if !keys[key] && ids[b.get(key)] {
			replaced = append(replaced, key)
		}
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool { return e.Data == nil })
	if f.each != "" && !slices.ContainsFunc(entries, func(e entry) bool { return e.updated.IsZero() }) {
		slices.SortStableFunc(entries, func(x, y entry) int { return x.updated.Compare(y.updated) })
	}
	for _, e := range entries {
		if b.get(e.key) != "" { // The response has it twice.
			continue
		}
		if b.isFullFor(e.Message) {
			if err := b.flush(ctx); err != nil {
				return err
			}
		}
		b.add(e.Message)
		b.set(e.key, e.id)
	}
	if err := b.remove(ctx, replaced); err != nil {
		return err
	}
	return b.forgetOldest(ctx, rememberedEntries, len(keys), func(key string) bool { return keys[key] })
}
