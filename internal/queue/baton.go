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

// batonLag is how long the first of the events waits for the rest, which a server sends right behind it, before it
// counts as a plain delete. A baton that takes longer still ends the wait, but spares no listing.
const batonLag = time.Millisecond

// batonOps follow the delete of a node that has been at the front. If it had no wait, its successor saw only it
// ahead, and needs none. Nor may another client start before a node that this one passed has gone.
func (p *place) batonOps() []session.Op {
	if p.Mode.shared() || !p.waited || p.passed != nil && !async.IsClosed(p.passed) {
		return nil
	}
	return []session.Op{{Kind: session.OpCreate, Path: p.node, Flags: zk.FlagEphemeral}, session.Delete(p.node)}
}

// needsBaton reports whether blocker may pass a baton that would spare the place a listing. Calls that share
// nodes are faster without it: a quick successor gets its nodes in between theirs, which splits them over ever more.
func (p *place) needsBaton(blocker contender) bool {
	return blocker.ours && !blocker.mode.shared() && !p.sharing && (!p.nextInLine() || p.mustList)
}

// follower is the watch on a predecessor that may pass the baton.
type follower struct {
	nodeWatch
	stream  *session.Watch
	endWait context.CancelCauseFunc

	// The connection's watches are locked while these are used.
	latest [len(batonEvents)]zk.EventType
	lag    *time.Timer
}

// follow ends the wait with errBaton if the node at path passes it.
func (v *vigil) follow(path string, endWait context.CancelCauseFunc) *follower {
	f := &follower{nodeWatch: nodeWatch{path: path, wake: v.wake}, endWait: endWait}
	f.read, f.stream = v.conn.Follow(path, f.hear)
	f.read.Then(f.noteRead)
	return f
}

func (f *follower) hear(event wire.Event) {
	if event.Path != f.path { // a contender that was made by hand can have children
		return
	}
	f.latest = [...]zk.EventType{f.latest[1], f.latest[2], event.Type}
	switch {
	case f.latest == batonEvents:
		f.lag.Stop()
		f.event.Store(int32(event.Type))
		f.endWait(errBaton)
	case event.Type == zk.EventNodeDeleted:
		f.lag = time.AfterFunc(batonLag, func() { f.note(event) })
	case event.Type != zk.EventNodeCreated:
		f.note(event)
	}
}

// stop keeps the removal of a watch that has nothing more to report out of the way of the hand-over.
func (f *follower) stop() {
	if f == nil {
		return
	}
	if state, _ := f.state(); state == deleted {
		f.stream.StopLazily()
	} else {
		f.stream.Stop()
	}
}
