package queue

import (
	"context"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// A predecessor that has gone may only have given up waiting, so its successor must read the line again. The baton
// spares that round trip. In one transaction an exclusive holder deletes its node, makes it again so that it can have
// a child, gives it one named batonName, and deletes both. No reader ever finds them, and a one-shot watch reports
// only the first delete, but a persistent watch on the predecessor reports the child.
//
// It takes a name to prove the line ahead finished. Any order of events on the node itself can come about by chance:
// anyone may write to a waiter's node, as Curator's Revoker does, and an operator may put back one that was deleted.
const batonName = "zkrecipes-baton-v1"

var errBaton = errors.New("the predecessor has held and released")

// batonLag is how long a delete waits for the baton, which a server sends right behind it, before it counts as a
// plain one. A baton that takes longer still ends the wait, but spares no listing.
const batonLag = time.Millisecond

// hasBaton is for a place that has been at the front. If it had no wait, its successor saw only it ahead, and needs
// none. Nor may another client start before a node that this one passed has gone.
func (p *place) hasBaton() bool {
	return !p.Mode.shared() && p.waited && (p.passed == nil || async.IsClosed(p.passed))
}

// batonOps remove node and pass the baton. A server forgets an ACL that no node has, and numbers it anew when one
// does. A snapshot could then catch the remade node with a number that it does not list, and the server would fail to
// replay the first delete (ZOOKEEPER-4846). The anchor keeps the ACL in use.
func batonOps(node string) []session.Op {
	baton, anchor := zpath.Join(node, batonName), node+"-anchor"
	return []session.Op{
		session.Create(anchor),
		session.Delete(node), session.Create(node), session.Create(baton), session.Delete(baton), session.Delete(node),
		session.Delete(anchor),
	}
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

	// Only hear uses these.
	lag    *time.Timer // nil until the node is deleted
	passed bool
}

// follow ends the wait with errBaton if the node at path passes it.
func (v *vigil) follow(path string, endWait context.CancelCauseFunc) *follower {
	f := &follower{nodeWatch: nodeWatch{path: path, wake: v.wake}, endWait: endWait}
	f.read, f.stream = v.conn.Follow(path, f.hear)
	f.read.Then(f.noteRead)
	return f
}

func (f *follower) hear(event wire.Event) {
	switch {
	case f.passed: // the rest of its transaction
	case event.Path != f.path:
		if f.passed = f.lag != nil && event.Path == zpath.Join(f.path, batonName); f.passed {
			f.lag.Stop()
			f.event.Store(int32(zk.EventNodeDeleted))
			f.endWait(errBaton)
		}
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
