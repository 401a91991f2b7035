package cases

import (
	"slices"
	"time"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/exmlql/exmlqld/internal/inspect/corpus"
)

// Updated returns the text of the case with the outcome's results as the wanted ones.
// It leaves out the times that come from the time of the run.
func (c *Case) Updated(outcome Outcome) []byte {
	documents, _ := c.Documents()
	stamped := len(documents) > 0 && !documents[0].Finish.IsZero()
	var want []byte
	for _, result := range outcome.Results {
		d := asDocument(result)
		if !stamped && !d.Finish.Before(outcome.now) {
			d.Start, d.Finish = time.Time{}, time.Time{}
		}
		want = corpus.Append(want, d.Stamp, d.XML)
	}
	archive := txtar.Archive{Comment: c.archive.Comment, Files: slices.Clone(c.archive.Files)}
	if i := slices.IndexFunc(archive.Files, func(f txtar.File) bool { return f.Name == wantSection }); i >= 0 {
		archive.Files[i].Data = want
	} else {
		archive.Files = append(archive.Files, txtar.File{Name: wantSection, Data: want})
	}
	return txtar.Format(&archive)
}
