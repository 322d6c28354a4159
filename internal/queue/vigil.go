package queue

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
)

// A ticket watches its own nodes, so that it notices an operator's delete, but only once it has lasted this
// long. Most are gone sooner.
const (
	briefHold = 5 * time.Millisecond
	briefWait = 100 * time.Millisecond
)

// longHold takes the place of briefHold for a contended holder that has its watches. Its successor mostly gets
// the baton, and then needs no announcement.
const longHold = 100 * time.Millisecond

// vigil is a ticket's watches on one connection.
type vigil struct {
	conn     *session.Conn
	places   []*place
	wake     async.Signal
	lasted   *time.Timer
	holding  bool
	announce bool
	own      []*nodeWatch // one for each place, once they are watched
}

func newVigil(conn *session.Conn, places []*place) *vigil {
	return &vigil{conn: conn, places: places, wake: async.NewSignal(), lasted: time.NewTimer(briefWait)}
}

func (v *vigil) stop() {
	if v == nil {
		return
	}
	v.lasted.Stop()
	for _, w := range v.own {
		w.watch.Stop()
	}
}

// granted starts the clock on the ticket's first grant.
func (v *vigil) granted(contended bool) {
	v.holding, v.announce = true, contended
	if contended && len(v.own) > 0 && !v.places[0].sharing {
		v.lasted.Reset(longHold)
	} else {
		v.lasted.Reset(briefHold)
	}
}

// hold returns nil when the grant has settled and the nodes are fit for another turn.
func (v *vigil) hold(ctx context.Context, grant *session.Grant) error {
	for !async.IsClosed(grant.Settled()) {
		if err := v.await(ctx, grant.Settled()); err != nil {
			return err
		}
	}
	if errors.Is(grant.Err(), errNodeGone) { // a guarded write can find that out before any watch
		return errNodeGone
	}
	return nil
}

// await returns when done closes or anything watched may have changed. It returns errNodeGone if one of the
// ticket's own nodes is.
func (v *vigil) await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-v.wake:
	case <-v.lasted.C:
		if v.holding {
			v.settleIn()
		}
		v.watchOwn()
	case <-v.conn.Done():
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	return v.checkOwn()
}

// settleIn does what a brief hold goes without.
func (v *vigil) settleIn() {
	v.announceFront()
	// A grant with no listing rests on these watches, and a server sends no event for a node that it hides.
	for _, w := range v.own {
		w.doubt()
	}
}

// announceFront rewrites a contended holder's data unchanged. That makes its successor list the line and keep
// its lease, so that it needs no request when the holder goes, even by a crash. A LeaderLatch would never wake
// again after such an event.
func (v *vigil) announceFront() {
	for _, p := range v.places {
		if v.announce && !p.Mode.shared() && p.Naming != zkrecipes.CuratorLatch {
			v.conn.Write(session.Op{Kind: session.OpSet, Path: p.node, Data: p.Data, Version: 0})
		}
	}
	v.announce = false
}

func (v *vigil) watchOwn() {
	if !v.holding {
		v.lasted.Stop() // it would wake a waiter only for this
	}
	for _, p := range v.places[len(v.own):] {
		v.own = append(v.own, v.watch(p.node))
	}
}

// checkOwn reports what is already known against the ticket's nodes, or that nothing can be known.
func (v *vigil) checkOwn() error {
	for i, w := range v.own {
		switch state, err := w.state(); {
		case err != nil:
			return err
		case state == deleted:
			return errNodeGone
		case state == changed:
			v.own[i] = v.watch(w.path)
			w.watch.Stop()
		}
	}
	return v.conn.Err()
}

// unconfirmed returns the watch of an own node that is not known to have existed at the time of the latest event
// received, or nil.
func (v *vigil) unconfirmed() *nodeWatch {
	for _, w := range slices.Backward(v.own) {
		if state, _ := w.state(); state != unchanged {
			return w
		}
	}
	return nil
}

func (v *vigil) ownConfirmed() bool { return len(v.own) > 0 && v.unconfirmed() == nil }

func (v *vigil) confirmOwn(ctx context.Context) error {
	v.watchOwn()
	for w := v.unconfirmed(); w != nil; w = v.unconfirmed() {
		if err := v.await(ctx, w.read.Done()); err != nil {
			return err
		}
	}
	return nil
}
