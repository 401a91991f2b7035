package replay

import "runtime"

// mostHelpers is about as many as one reader and one engine can keep busy.
const mostHelpers = 6

func (r *run) readInputs() error {
	switch cores := runtime.GOMAXPROCS(0); cores {
	case 1:
		return r.readInTurn()
	case 2:
		return r.readAhead(0)
	default:
		return r.readAhead(min(cores-1, mostHelpers))
	}
}

// readInTurn takes a few documents through each stage at a time, which keeps both them and the stage's code in the cache.
func (r *run) readInTurn() (err error) {
	var s *source
	b, in := &batch{desk: new(desk)}, r.newInbox(func() {})
	endBatch := func() {
		if err == nil && len(b.items) > 0 {
			err = in.handle(b)
		}
		s.begin(b)
	}
	s = r.openSource(endBatch)
	defer s.reader.Close()
	for s.begin(b); err == nil && s.next(); {
		if isBatch(2*len(b.items), 2*len(b.text)) {
			endBatch()
		}
	}
	endBatch()
	return err
}
