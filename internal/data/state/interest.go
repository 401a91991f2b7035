package state

import "github.com/exmlql/exmlqld/internal/base/hashed"

// Topic names a kind of event that many accounts wait for, each under keys of its own.
// It lets such an event go to the accounts that hold its key, instead of to all of them.
type Topic uint64

func (t Topic) with(keyHash uint64) uint64 { return keyHash + uint64(t)*0x9e3779b97f4a7c15 }

// Announce makes an empty store list its keys under topic.
func (s *Store) Announce(topic Topic) { s.topics = append(s.topics, topic) }

// Interested calls visit, in no set order, for the owner of every account that holds key
// under topic. Once in a very long while it may visit one that does not.
func (s *Space) Interested(topic Topic, key []byte, visit func(owner any)) {
	for in := s.interests.byHash.Get(topic.with(s.hash(key))); in != nil; in = in.next {
		in.account.Prefetch()
		visit(in.owner)
	}
}

type interest struct {
	prev, next *interest
	// also is the same bucket's interest in another topic.
	also    *interest
	account *Account
	owner   any
	hash    uint64
}

type interests struct {
	byHash hashed.Table[*interest]
	spare  []*interest
}

func (x *interests) add(hash uint64, account *Account) *interest {
	in := reuse(&x.spare)
	*in = interest{next: x.byHash.Get(hash), account: account, owner: account.Owner, hash: hash}
	if in.next != nil {
		in.next.prev = in
	}
	x.byHash.Set(hash, in)
	return in
}

func (x *interests) remove(in *interest) {
	if in.next != nil {
		in.next.prev = in.prev
	}
	switch {
	case in.prev != nil:
		in.prev.next = in.next
	case in.next != nil:
		x.byHash.Set(in.hash, in.next)
	default:
		x.byHash.Delete(in.hash)
	}
	if *in = (interest{}); len(x.spare) < maxSpare {
		x.spare = append(x.spare, in)
	}
}
