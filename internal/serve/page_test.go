package serve

import "testing"

func TestPageFitsInAMessage(t *testing.T) {
	same := func(key string) string { return key }
	if page, next := fitPage([]string{"aaaa", "bbbb", "cccc", "dddd"}, 4, 40, same); len(page) != 2 || next != "bbbb" {
		t.Errorf("got %q, then %q", page, next)
	}
	if page, next := fitPage([]string{"", "a", "b"}, 1, 1000, same); len(page) != 2 || next != "a" {
		t.Errorf("got %q, then %q", page, next)
	}
}
