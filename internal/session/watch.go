package session

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// Notify receives a watch's events on the connection's goroutine, in order with replies. It must not block
// or call into the connection. An event of type zk.EventNotWatching only says to read again: it
// stands in for an event that the server withheld, or that nothing is set up to report any more.
//
// Nothing is sent when the connection ends: select on [Conn.Done] too.
type Notify func(wire.Event)

// Watch is one subscriber's share of a watch at the server.
type Watch struct {
	conn     *Conn
	path     string
	notify   Notify
	modified int64 // the Mzxid that a node's subscriber read, or zero; once armed
	armed    bool  // its request was answered, so events from now on are news to it
}

// watches keeps one watch for each path at the server, however many subscribers it has. Requests that add
// or remove one are sent under the lock, so that the server sees them in the same order.
type watches struct {
	mu     sync.Mutex
	byPath map[string]*pathWatches
	trees  int // subscribers to trees, on all paths
	// oneShotOnly is set once the server has refused a Follow its persistent watch.
	oneShotOnly atomic.Bool

	spent []*Watch // stopped lazily, and still subscribed

	audited   time.Time
	unaudited []string // the paths that are next
}

type pathWatches struct {
	node, tree map[*Watch]struct{}
	atServer   bool
	stray      bool  // a subscriber left with its request in flight, which may set the watch after any event
	changes    int64 // of a tree's root, going by the events; see auditTree
}

// GetWatch reads a node and, if it exists, tells notify once when it next changes or goes.
func (c *Conn) GetWatch(path string, notify Notify) (*async.Future[wire.Node], *Watch) {
	return watchNode(c, path, notify, c.link.Get, func(node wire.Node) int64 { return node.Stat.Mzxid }, false)
}

// StatWatch reads a node's metadata, and tells notify once when it next appears, changes or goes.
func (c *Conn) StatWatch(path string, notify Notify) (*async.Future[zk.Stat], *Watch) {
	return watchNode(c, path, notify, c.link.Stat, func(stat zk.Stat) int64 { return stat.Mzxid }, true)
}

func watchNode[T any](c *Conn, path string, notify Notify,
	read func(string, bool, wire.Answered[T]) *async.Future[T], modified func(T) int64, evenIfAbsent bool,
) (*async.Future[T], *Watch) {
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	w, here := &Watch{conn: c, path: path, notify: notify}, c.share(path)
	here.node[w] = struct{}{}
	// Before 3.9 an ordinary watch cancels a recursive one on the same path. That one reports the same events.
	return read(c.root.Absolute(path), len(here.tree) == 0, func(value T, err error) {
		w.answered(err == nil || evenIfAbsent && errors.Is(err, zk.ErrNoNode), modified(value))
	}), w
}

// WatchTree tells notify of every node that appears, changes or goes at or below path, until Stop.
// It replays nothing: read after it. The path need not exist.
func (c *Conn) WatchTree(path string, notify Notify) (wire.Ack, *Watch) {
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	w, here := c.shareTree(path, notify)
	added := c.link.WatchTree(c.root.Absolute(path), func(_ struct{}, err error) { w.answered(err == nil, 0) })
	if len(here.tree) == 1 {
		c.auditTree(path, here, true)
	}
	return added, w
}

// Follow is GetWatch for a subscriber that gains from the events after the first too. It must be stopped. Where
// the server has no persistent watches, it reports only the first.
func (c *Conn) Follow(path string, notify Notify) (*async.Future[wire.Node], *Watch) {
	if c.watches.oneShotOnly.Load() {
		return c.GetWatch(path, notify)
	}
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	w, here := c.shareTree(path, notify)
	c.link.WatchTree(c.root.Absolute(path), func(_ struct{}, err error) {
		if w.answered(err == nil, 0); err != nil {
			c.watches.oneShotOnly.Store(!wire.Transient(err))
			notify(wire.Event{Type: zk.EventNotWatching, Path: path})
		}
	})
	first := len(here.tree) == 1
	return c.link.Get(c.root.Absolute(path), false, func(node wire.Node, err error) {
		if first && !wire.Transient(err) {
			c.compareTree(path, here, node.Stat, true)
		}
	}), w
}

func (c *Conn) shareTree(path string, notify Notify) (*Watch, *pathWatches) {
	w, here := &Watch{conn: c, path: path, notify: notify}, c.share(path)
	if here.tree == nil {
		here.tree = make(map[*Watch]struct{})
	}
	here.tree[w] = struct{}{}
	c.watches.trees++
	return w, here
}

// share readies path for one more subscriber.
func (c *Conn) share(path string) *pathWatches {
	here := c.watches.byPath[path]
	if here == nil {
		here = &pathWatches{node: make(map[*Watch]struct{})}
		c.watches.byPath[path] = here
	}
	return here
}

func (w *Watch) answered(set bool, modified int64) {
	ws := &w.conn.watches
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if here := ws.byPath[w.path]; set && here != nil {
		w.armed, w.modified, here.atServer = true, modified, true
	} else if !set {
		w.armed = true // nothing of it is in flight any more
		w.leave()
	}
}

// Stop ends the subscription, and removes the server's watch if nobody else needs it. It is harmless
// after the watch has fired or its connection has ended, and on nil.
func (w *Watch) Stop() {
	if w == nil {
		return
	}
	w.conn.watches.mu.Lock()
	defer w.conn.watches.mu.Unlock()
	w.leave()
}

func (w *Watch) leave() {
	c := w.conn
	here := c.watches.byPath[w.path]
	if here == nil {
		return
	}
	if _, isTree := here.tree[w]; isTree {
		delete(here.tree, w)
		c.watches.trees--
		if len(here.tree) == 0 { // the path's other subscribers were relying on it
			for other := range here.node {
				other.notify(wire.Event{Type: zk.EventNotWatching, Path: w.path})
			}
			clear(here.node)
		}
	} else if _, isNode := here.node[w]; isNode {
		delete(here.node, w)
	} else {
		return
	}
	here.stray = here.stray || !w.armed
	c.forgetIfUnused(w.path, here)
}

func (c *Conn) forgetIfUnused(path string, here *pathWatches) {
	if len(here.node)+len(here.tree) == 0 {
		delete(c.watches.byPath, path)
		if here.atServer || here.stray {
			c.link.Unwatch(c.root.Absolute(path))
		}
	}
}

func (c *Conn) dispatch(event wire.Event) {
	if event.Type == zk.EventNodeChildrenChanged {
		return // servers before 3.9 send these to tree watches, on top of the child's own event
	}
	event.Path = c.root.Relative(event.Path)
	ws := &c.watches
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if here := ws.byPath[event.Path]; here != nil {
		c.fire(here, event)
	}
	for path := event.Path; ws.trees > 0; path = zpath.Parent(path) {
		if here := ws.byPath[path]; here != nil {
			here.count(path, event)
			here.notifyTree(event)
		}
		if path == "/" {
			break
		}
	}
}

// fire uses up the one-shot subscriptions to the event's path.
func (c *Conn) fire(here *pathWatches, event wire.Event) {
	for w := range here.node {
		if w.armed {
			delete(here.node, w)
			w.notify(event)
		}
	}
	here.atServer = len(here.tree) > 0
	c.forgetIfUnused(event.Path, here)
}

func (here *pathWatches) notifyTree(event wire.Event) {
	for w := range here.tree {
		if w.armed {
			w.notify(event)
		}
	}
}
