package queue

import (
	"errors"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

type nodeState int

const (
	unknown nodeState = iota
	unchanged
	changed
	deleted
)

// nodeWatch knows whether a contender is still as it was read.
type nodeWatch struct {
	path  string
	wake  async.Signal
	read  *async.Future[wire.Node]
	watch *session.Watch // nil in a follower
	event atomic.Int32
}

// watch uses a read, which unlike an existence check leaves nothing behind if the node has already gone.
func (v *vigil) watch(path string) *nodeWatch {
	w := &nodeWatch{path: path, wake: v.wake}
	w.read, w.watch = v.conn.GetWatch(path, w.note)
	w.read.Then(w.noteRead)
	return w
}

func (w *nodeWatch) note(event wire.Event) {
	w.event.Store(int32(event.Type))
	w.wake.Raise()
}

// doubt makes the node count as changed, unless more is known.
func (w *nodeWatch) doubt() { w.event.CompareAndSwap(0, int32(zk.EventNotWatching)) }

// noteRead wakes nobody for a node that is there, since that is no news.
func (w *nodeWatch) noteRead() {
	if _, err := w.read.Result(); err != nil {
		w.wake.Raise()
	}
}

func (w *nodeWatch) state() (nodeState, error) {
	if event := zk.EventType(w.event.Load()); event == zk.EventNodeDeleted {
		return deleted, nil
	} else if event != 0 {
		return changed, nil
	}
	if !w.read.Ready() {
		return unknown, nil
	}
	switch _, err := w.read.Result(); {
	case err == nil:
		return unchanged, nil
	case errors.Is(err, zkrecipes.ErrNoNode):
		return deleted, nil
	default:
		return unknown, err
	}
}
