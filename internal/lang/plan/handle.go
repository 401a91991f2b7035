package plan

// Handle is a Subscription as the public API holds it, with nothing for an outsider to reach.
type Handle struct {
	subscription Subscription
	origin       Origin
	place        int
	isQuiet      bool
}

// Origin is where subscriptions were read from.
type Origin interface {
	// Recompile compiles s, which was found at place, without the cache of plans.
	Recompile(s *Subscription, place int) *Plan
	// File returns the name and text that the positions of such a Plan refer to.
	File(s *Subscription) (name, text string)
}

// NewHandle returns the handle of s, which was found at a place in origin.
func NewHandle(s Subscription, origin Origin, place int, isQuiet bool) *Handle {
	return &Handle{subscription: s, origin: origin, place: place, isQuiet: isQuiet}
}

// Subscription returns what the engine runs. Its Plan may be shared with others
// of the same shape, and has the positions of the first text that had that shape.
func (h *Handle) Subscription() *Subscription { return &h.subscription }

// Unshared returns the subscription with a Plan of its own, whose
// positions are those of the file or text that it was read from.
func (h *Handle) Unshared() *Subscription {
	s := h.subscription
	s.Plan = h.origin.Recompile(&s, h.place)
	return &s
}

// Origin returns what NewHandle was given.
func (h *Handle) Origin() (origin Origin, place int) { return h.origin, h.place }

// IsQuiet reports whether the subscription is known to have no warnings, with no need to compile it again.
func (h *Handle) IsQuiet() bool { return h.isQuiet }
