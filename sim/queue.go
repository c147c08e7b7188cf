package sim

// A queue is first in, first out. It holds as much as it was made for, and allocates no more.
type queue[T any] struct {
	ring      []T
	head, len int
}

func newQueue[T any](most int) queue[T] { return queue[T]{ring: make([]T, most)} }

func (q *queue[T]) push(v T) {
	q.ring[(q.head+q.len)%len(q.ring)] = v
	q.len++
}

func (q *queue[T]) first() T { return q.ring[q.head] }

func (q *queue[T]) pop() T {
	v := q.first()
	q.head, q.len = (q.head+1)%len(q.ring), q.len-1
	return v
}
