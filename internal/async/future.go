// Package async holds the few concurrency tools that every layer shares.
package async

import (
	"context"
	"sync"
)

// Future is a result that arrives once.
type Future[T any] struct {
	mu    sync.Mutex
	done  chan struct{}
	then  func()
	value T
	err   error
}

// NewFuture returns an unresolved future.
func NewFuture[T any]() *Future[T] { return &Future[T]{done: make(chan struct{})} }

// Resolve sets the result. Only the first call counts.
func (f *Future[T]) Resolve(value T, err error) {
	f.mu.Lock()
	then := f.then
	if f.then = nil; !f.Ready() {
		f.value, f.err = value, err
		close(f.done)
	}
	f.mu.Unlock()
	if then != nil {
		then()
	}
}

// Then runs next once the result is in: at once, or else on the goroutine that resolves f, so it must not block.
// It spares waking a goroutine only to pass a result on. A future takes one.
func (f *Future[T]) Then(next func()) {
	f.mu.Lock()
	ready := f.Ready()
	if !ready {
		f.then = next
	}
	f.mu.Unlock()
	if ready {
		next()
	}
}

// Fail resolves f with an error alone.
func (f *Future[T]) Fail(err error) {
	var zero T
	f.Resolve(zero, err)
}

// Done closes when the result is in.
func (f *Future[T]) Done() <-chan struct{} { return f.done }

// Ready reports whether the result is in.
func (f *Future[T]) Ready() bool { return IsClosed(f.done) }

// Result waits for the result with no way out; use it where resolution is assured.
func (f *Future[T]) Result() (T, error) {
	<-f.done
	return f.value, f.err
}

// Wait returns the result, or ctx's cause if that comes first. A result that is already in wins.
func (f *Future[T]) Wait(ctx context.Context) (T, error) {
	select {
	case <-f.done:
	case <-ctx.Done():
		if !f.Ready() {
			var zero T
			return zero, context.Cause(ctx)
		}
	}
	return f.value, f.err
}
