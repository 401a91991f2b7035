package site

import (
	"github.com/exmlql/exmlqld/exmlql"
	"github.com/exmlql/exmlqld/internal/core"
	"github.com/exmlql/exmlqld/internal/core/warm"
	"github.com/exmlql/exmlqld/internal/journal"
	"github.com/exmlql/exmlqld/internal/lang/plan"
)

// An edit changes the text of a detector that keeps its state. It goes from the home to all sites, like a Drop.
type edit struct {
	ID   string `json:"id"`
	Text string `json:"text"`
}

// editHome takes a put that asks to keep the state, and reports whether the subscription's detector can go on with it.
// If not, hasState says whether the server's engine will have state that a new detector would lack.
func (s *Site) editHome(it *item, name, text string) (isEdited, hasState bool) {
	h := s.Homes.find(func(h *home) bool { return h.Name == name && !h.IsEnding })
	if h == nil {
		return false, false
	}
	old, oldErr := warm.Compile(name, h.Text)
	next, err := warm.Compile(name, text)
	if oldErr != nil || err != nil || !core.CarriesOver(old, next) {
		return false, false
	}
	if !h.HasDetector || !CanEditElsewhere(old, next) {
		p := (*plan.Handle)(old).Subscription().Plan
		return false, p.NeedsOrder() || p.DocumentTime
	}
	h.Text, it.Edit = text, &edit{h.ID, text}
	it.Header = journal.WithKey(it.Header, journal.KeepsDetector)
	return true, true
}

// CanEditElsewhere reports whether a detector that is away from its home can go on there with a text that its state serves.
func CanEditElsewhere(old, next *exmlql.Subscription) bool {
	a, b := (*plan.Handle)(old).Subscription(), (*plan.Handle)(next).Subscription()
	return needsOnlyDocuments(b.Plan) && (!dividesBySite(a) || dividesBySite(b)) && core.KeepsParts(a, b)
}

// takeEdit changes a detector here, and at all sites but those behind from.
func (s *Site) takeEdit(change edit, from *link) {
	// An offer that is on its way back has the old text.
	for i := range s.Departed {
		if c := &s.Departed[i].Charter; c.isOf(change.ID) {
			c.Text = change.Text
		}
	}
	for _, d := range s.Detectors {
		if d.isOf(change.ID) {
			d.Text = change.Text
			if d.piece != nil {
				_ = d.piece.Edit(d.Text) // its home has compiled it
			}
		}
	}
	for _, l := range s.others(from) {
		s.tell(l, control{Edit: &change})
	}
}
