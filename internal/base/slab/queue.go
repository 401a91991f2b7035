package slab

// Queue is a list that grows at the back and shrinks at either end, and whose items lie together.
type Queue[T any] struct {
	items []T
	front int
}

// Items returns the items, oldest first, until the queue changes.
func (q *Queue[T]) Items() []T { return q.items[q.front:] }

// Len returns the number of items.
func (q *Queue[T]) Len() int { return len(q.items) - q.front }

// Front returns the oldest item.
func (q *Queue[T]) Front() *T { return &q.items[q.front] }

// Back returns the newest item.
func (q *Queue[T]) Back() *T { return &q.items[len(q.items)-1] }

// Push adds an item at the back.
func (q *Queue[T]) Push(item T) {
	if n := q.Len(); len(q.items) == cap(q.items) && q.front >= n {
		if copy(q.items, q.Items()); n < cap(q.items)/8 {
			q.items = append(make([]T, 0, 2*n+1), q.items[:n]...)
		}
		clear(q.items[n:])
		q.items, q.front = q.items[:n], 0
	}
	q.items = append(q.items, item)
}

// PopFront removes and returns the oldest item.
func (q *Queue[T]) PopFront() (item T) {
	item, *q.Front() = *q.Front(), item
	q.front++
	return item
}

// PopBack removes the newest item.
func (q *Queue[T]) PopBack() {
	var none T
	*q.Back(), q.items = none, q.items[:len(q.items)-1]
}
