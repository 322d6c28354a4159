package session

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// A server with the fix for CVE-2024-23944 sends no event for a node that the client may not read, yet uses up
// its one-shot watch. A change of ACL is not announced either, so any watch can fall silent at any time. The
// audit finds such watches, and tells their subscribers to read again.

// auditBatch bounds the requests of one audit, so that many watches mean a later notice rather than more load.
const auditBatch = 256

// auditWatches checks a batch of paths, once in each session timeout. It does not wait for the answers.
func (c *Conn) auditWatches() {
	ws := &c.watches
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if time.Since(ws.audited) < c.link.Timeout {
		return
	}
	if ws.audited = time.Now(); len(ws.unaudited) == 0 {
		ws.unaudited = slices.Collect(maps.Keys(ws.byPath))
	}
	batch := ws.unaudited[:min(auditBatch, len(ws.unaudited))]
	ws.unaudited = ws.unaudited[len(batch):]
	for _, path := range batch {
		switch here := ws.byPath[path]; {
		case here == nil:
		case len(here.tree) > 0:
			c.auditTree(path, here, false)
		default:
			c.auditNode(path)
		}
	}
}

// auditNode compares a node with what each subscriber read. Had it changed in the open, its event would come
// before the answer and leave nobody to tell.
func (c *Conn) auditNode(path string) {
	c.observe(path, func(stat zk.Stat, err error) {
		c.watches.mu.Lock()
		defer c.watches.mu.Unlock()
		here := c.watches.byPath[path]
		if here == nil {
			return
		}
		for w := range here.node {
			if w.armed && (errors.Is(err, zk.ErrNoAuth) || w.modified != stat.Mzxid) {
				w.notify(wire.Event{Type: zk.EventNotWatching, Path: path})
				w.leave()
			}
		}
	})
}

// observe gives receive a node's metadata, zero if it is absent, in order with the events.
func (c *Conn) observe(path string, receive wire.Answered[zk.Stat]) {
	c.link.Stat(c.root.Absolute(path), false, func(stat zk.Stat, err error) {
		if !wire.Transient(err) {
			receive(stat, err)
		}
	})
}

func (c *Conn) auditTree(path string, here *pathWatches, first bool) {
	c.observe(path, func(stat zk.Stat, _ error) { c.compareTree(path, here, stat, first) })
}

// compareTree compares the root's counters with the events that have arrived, which finds a hidden change of the
// root's data or of its list of children. The first reading only sets the baseline.
func (c *Conn) compareTree(path string, here *pathWatches, stat zk.Stat, first bool) {
	// This rises by one when the data is set or a child comes or goes, and jumps if the node itself does.
	changes := stat.Czxid + int64(stat.Version) + int64(stat.Cversion)
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	missed := !first && changes != here.changes
	if here.changes = changes; !missed || c.watches.byPath[path] != here {
		return
	}
	event := wire.Event{Type: zk.EventNotWatching, Path: path}
	c.fire(here, event)
	here.notifyTree(event)
}

// count keeps step with what an event does to the counters of the node at path.
func (here *pathWatches) count(path string, event wire.Event) {
	changed := event.Path
	if event.Type != zk.EventNodeDataChanged {
		changed = zpath.Parent(changed)
	}
	if changed == path {
		here.changes++
	}
}
