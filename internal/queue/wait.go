package queue

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// mostWatched is the largest semaphore whose waiters watch their predecessors one by one.
const mostWatched = 16

// awaitFront returns when nothing ahead of p makes it wait.
func (t *ticket) awaitFront(ctx context.Context, p *place) error {
	wait, endWait := context.WithCancelCause(ctx)
	defer endWait(nil)
	err := t.moveUp(wait, p, endWait)
	if errors.Is(err, errBaton) {
		if err = t.vigil.confirmOwn(ctx); err == nil { // on this connection: the next may lag behind its events
			p.reachFront()
		}
	}
	if err == nil && !p.Mode.shared() {
		t.desk.dirs.setFront(p.memo, p.self.name)
	}
	return err
}

func (t *ticket) moveUp(ctx context.Context, p *place, endWait context.CancelCauseFunc) error {
	v := t.vigil
	var lookout lookout = &predecessors{vigil: v, place: p, neighbours: &t.desk.neighbours, endWait: endWait}
	if p.room() > mostWatched {
		lookout = &directory{vigil: v, place: p}
	}
	defer lookout.stop()
	for keepingLease := false; ; {
		if p.stale {
			if err := p.refresh(ctx, v.conn, t.desk.dirs.front(p.memo)); err != nil {
				return err
			}
		}
		if p.clear() {
			return nil
		}
		if t.try {
			return ErrHeld
		}
		t.waited, p.waited = true, true
		if p.nextInLine() && !keepingLease {
			keepingLease = true
			defer t.session.KeepLease()()
			v.watchOwn()
		}
		if err := lookout.await(ctx); err != nil {
			return err
		}
		// With everyone ahead seen to go, and its own node seen to stay, a listing would say nothing new.
		// Any other event is only a hint to look again.
		p.stale = !p.clear() || p.mustList || !v.ownConfirmed()
	}
}

// lookout waits for a change ahead of a place.
type lookout interface {
	await(context.Context) error
	stop()
}

// predecessors watches only the place's blockers, so that a release wakes only those whom it may admit.
type predecessors struct {
	vigil      *vigil
	place      *place
	neighbours *neighbours
	endWait    context.CancelCauseFunc
	watches    []*nodeWatch
	followed   *follower // outlasts its place in watches, for a baton that is late
}

func (l *predecessors) await(ctx context.Context) error {
	var near neighbour
	for _, blocker := range l.place.blockers() {
		path := zpath.Join(l.place.Dir, blocker.name)
		near = l.neighbours.of(path)
		if slices.ContainsFunc(l.watches, func(w *nodeWatch) bool { return w.path == path }) {
			continue
		}
		l.followed.stop()
		if l.followed = nil; near.finished == nil && l.place.needsBaton(blocker) {
			l.followed = l.vigil.follow(path, l.endWait)
			l.watches = append(l.watches, &l.followed.nodeWatch)
			l.vigil.watchOwn()
		} else {
			l.watches = append(l.watches, l.vigil.watch(path))
		}
	}
	if near.finished != nil {
		l.vigil.watchOwn()
	}
	for {
		if async.IsClosed(near.finished) {
			l.place.passed = near.gone
			l.place.reachFront()
			return l.vigil.confirmOwn(ctx)
		}
		watching := len(l.watches)
		var failure error
		l.watches = slices.DeleteFunc(l.watches, func(w *nodeWatch) bool {
			state, err := w.state()
			if err != nil {
				failure = err
			}
			if state == deleted {
				l.place.forget(zpath.Name(w.path))
			}
			return state == deleted || state == changed
		})
		if failure != nil || len(l.watches) < watching {
			return failure
		}
		if err := l.vigil.await(ctx, near.finished); err != nil {
			return err
		}
	}
}

func (l *predecessors) stop() {
	l.followed.stop()
	for _, w := range l.watches {
		w.watch.Stop()
	}
}

// directory watches the whole queue with one watch, and counts those ahead of the place as they go. It wakes
// when the place may be next in line or clear, so that a release does not make every waiter list the queue.
type directory struct {
	vigil   *vigil
	place   *place
	unwatch func()
	gone    atomic.Int64 // since just before the line was last read
}

func (l *directory) await(ctx context.Context) error {
	if l.unwatch == nil {
		mine := l.place.self.sequence
		added, watch := l.vigil.conn.WatchTree(l.place.Dir, func(event wire.Event) {
			if other, ok := parseContender(zpath.Name(event.Path)); ok && other.sequence < mine && event.Type == zk.EventNodeDeleted {
				l.gone.Add(1)
				l.vigil.wake.Raise()
			} else if event.Type == zk.EventNotWatching { // any number may have gone
				l.gone.Add(math.MaxInt32)
				l.vigil.wake.Raise()
			}
		})
		l.unwatch = watch.Stop
		_, err := added.Wait(ctx)
		return err // the line may have moved before the watch was set
	}
	for l.gone.Load() < int64(max(l.place.excess(), 1)) {
		if err := l.vigil.await(ctx, nil); err != nil {
			return err
		}
	}
	l.gone.Store(0)
	return nil
}

func (l *directory) stop() {
	if l.unwatch != nil {
		l.unwatch()
	}
}
