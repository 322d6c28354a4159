package queue

import (
	"context"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

// A predecessor that has gone may only have given up waiting, so its successor must read the line again. The baton
// spares that round trip. An exclusive holder deletes its node, makes it again and deletes it again, in one
// transaction. No reader ever finds the second node, and a one-shot watch reports only the first delete, but a
// persistent watch on the predecessor reports the create.
//
// That proves the line ahead finished, because nothing else makes a contender's name a second time. A change of data
// would prove nothing: anyone may write to a waiter's node, as Curator's Revoker does.

var errBaton = errors.New("the predecessor has held and released")

// farServer is the round trip from which the baton saves a busy lock more than its requests and events cost.
const farServer = time.Millisecond

// usesBaton is always true of an election, whose hand-overs are too few for that cost to count.
func (v *vigil) usesBaton() bool { return v.places[0].Election || v.conn.RoundTrip() >= farServer }

// batonOps follow the delete of a node that has been at the front. If it had no wait, its successor saw only it
// ahead, and needs none.
func (p *place) batonOps() []session.Op {
	if p.Mode.shared() || !p.waited {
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
	v.followed.Stop()
	w := &nodeWatch{path: path, wake: v.wake}
	w.read, v.followed = v.conn.Follow(path, func(event wire.Event) {
		if event.Type == zk.EventNodeCreated && event.Path == path {
			endWait(errBaton)
		} else {
			w.note(event)
		}
	})
	w.read.Then(w.noteRead)
	return w
}
