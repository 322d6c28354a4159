package queue

import (
	"context"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

// A predecessor that has gone may only have given up waiting, so its successor must read the line again. The baton
// spares that round trip. An exclusive holder deletes its node, makes it again and deletes it again, in one
// transaction. No reader ever finds the second node, and a one-shot watch reports only the first delete, but a
// persistent watch on the predecessor reports all three steps.
//
// That proves the line ahead finished, because nothing else does that to a contender. Less would prove nothing: anyone
// may write to a waiter's node, as Curator's Revoker does, and an operator may put back one that was deleted.

var batonEvents = [...]zk.EventType{zk.EventNodeDeleted, zk.EventNodeCreated, zk.EventNodeDeleted}

var errBaton = errors.New("the predecessor has held and released")

// farServer is the round trip from which the baton saves a busy lock more than its requests and events cost.
const farServer = time.Millisecond

// usesBaton is always true of an election, whose hand-overs are too few for that cost to count. Calls that share nodes
// are faster without it: a quick successor gets its nodes in between theirs, which splits them over ever more.
func (v *vigil) usesBaton() bool {
	first := v.places[0]
	return first.Election || !first.sharing && v.conn.RoundTrip() >= farServer
}

// batonOps follow the delete of a node that has been at the front. If it had no wait, its successor saw only it
// ahead, and needs none. Nor may another client start before a node that this one passed has gone.
func (p *place) batonOps() []session.Op {
	if p.Mode.shared() || !p.waited || p.passed != nil && !async.IsClosed(p.passed) {
		return nil
	}
	return []session.Op{{Kind: session.OpCreate, Path: p.node, Flags: zk.FlagEphemeral}, session.Delete(p.node)}
}

// needsBaton reports whether blocker may pass a baton that would spare the place a listing.
func (p *place) needsBaton(blocker contender) bool {
	return !blocker.mode.shared() && (!p.nextInLine() || p.mustList)
}

// follow is watch for a predecessor that may pass the baton, which ends the wait with errBaton.
func (v *vigil) follow(path string, endWait context.CancelCauseFunc) *nodeWatch {
	w := &nodeWatch{path: path, wake: v.wake}
	var latest [len(batonEvents)]zk.EventType
	w.read, v.followed = v.conn.Follow(path, func(event wire.Event) {
		if event.Path != path { // a contender that was made by hand can have children
			return
		}
		if latest = [...]zk.EventType{latest[1], latest[2], event.Type}; latest == batonEvents {
			endWait(errBaton)
		} else if event.Type != zk.EventNodeCreated {
			w.note(event)
		}
	})
	w.read.Then(w.noteRead)
	return w
}
