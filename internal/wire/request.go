package wire

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/async"
)

// ZooKeeper's operation codes.
const (
	opEnd           = -1 // also marks a failed operation in a Multi's reply
	opClose         = -11
	opCreate        = 1
	opDelete        = 2
	opExists        = 3
	opGetData       = 4
	opSetData       = 5
	opSetACL        = 7
	opGetChildren   = 8
	opSync          = 9
	opPing          = 11
	opCheck         = 13
	opMulti         = 14
	opCreate2       = 15
	opRemoveWatches = 18
	opMultiRead     = 22
	opAuth          = 100
	opSASL          = 102
	opEphemerals    = 103
	opAddWatch      = 106
)

// Node is a node's data and metadata.
type Node struct {
	Data []byte
	Stat zk.Stat
}

// Answered is an optional hook that sees a reply on the connection's goroutine, before any later
// reply or event. It must not block. It does not run if no reply comes.
type Answered[T any] func(T, error)

// Ack is the future of a request whose reply carries nothing.
type Ack = *async.Future[struct{}]

func send[T any](c *Conn, op int32, body func(*encoder), parse func(int64, *decoder) (T, error), hook Answered[T]) *async.Future[T] {
	return sendIn(inTurn, c, op, body, parse, hook)
}

func sendIn[T any](order order, c *Conn, op int32, body func(*encoder), parse func(int64, *decoder) (T, error), hook Answered[T]) *async.Future[T] {
	future := async.NewFuture[T]()
	answer := func(r reply) {
		var value T
		err := codeError(r.code)
		if err == nil {
			d := decoder{buf: r.body}
			if value, err = parse(r.zxid, &d); d.short || errors.Is(err, errMalformed) {
				c.Drop(errMalformed)
				future.Fail(context.Cause(c.ctx))
				return
			}
		}
		if hook != nil {
			hook(value, err)
		}
		future.Resolve(value, err)
	}
	if err := c.enqueue(order, op, body, call{answer: answer, fail: future.Fail}); err != nil {
		future.Fail(err)
	}
	return future
}

func parseNothing(int64, *decoder) (struct{}, error) { return struct{}{}, nil }

func parseStrings(_ int64, d *decoder) ([]string, error) { return d.strings(), nil }

func pathAndWatch(path string, watch bool) func(*encoder) {
	return func(e *encoder) {
		e.string(path)
		e.bool(watch)
	}
}

func pathAndMode(path string, mode int32) func(*encoder) {
	return func(e *encoder) {
		e.string(path)
		e.int32(mode)
	}
}

// Get reads a node. With watch it leaves a one-shot watch, if the node exists.
func (c *Conn) Get(path string, watch bool, hook Answered[Node]) *async.Future[Node] {
	parse := func(_ int64, d *decoder) (Node, error) { return d.node(), nil }
	return send(c, opGetData, pathAndWatch(path, watch), parse, hook)
}

// Stat reads a node's metadata. With watch it leaves a one-shot watch, even if the node is absent.
func (c *Conn) Stat(path string, watch bool, hook Answered[zk.Stat]) *async.Future[zk.Stat] {
	parse := func(_ int64, d *decoder) (zk.Stat, error) { return d.stat(), nil }
	return send(c, opExists, pathAndWatch(path, watch), parse, hook)
}

// Children lists a node's children, in no order. The names share one allocation.
func (c *Conn) Children(path string) *async.Future[[]string] {
	return send(c, opGetChildren, pathAndWatch(path, false), parseStrings, nil)
}

// Ephemerals lists the paths of the session's ephemeral nodes that start with prefix. It needs no rights.
func (c *Conn) Ephemerals(prefix string) *async.Future[[]string] {
	return send(c, opEphemerals, func(e *encoder) { e.string(prefix) }, parseStrings, nil)
}

// Sync makes the server catch up with its leader before it answers anything sent later.
func (c *Conn) Sync() Ack { return c.sync(inTurn) }

// UrgentSync is Sync, but may pass requests that were made before it.
func (c *Conn) UrgentSync() Ack { return c.sync(urgent) }

func (c *Conn) sync(order order) Ack {
	return sendIn(order, c, opSync, func(e *encoder) { e.string("/") }, parseNothing, nil)
}

// SetACL replaces a node's ACL. Through zk, a request that was given up could land on a later connection.
func (c *Conn) SetACL(path string, acl []zk.ACL) Ack {
	body := func(e *encoder) {
		e.string(path)
		e.acl(acl)
		e.int32(-1)
	}
	return send(c, opSetACL, body, parseNothing, nil)
}

// WatchTree adds a persistent watch on path and everything below it.
func (c *Conn) WatchTree(path string, hook Answered[struct{}]) Ack {
	const persistentRecursive = 1
	return send(c, opAddWatch, pathAndMode(path, persistentRecursive), parseNothing, hook)
}

// Unwatch removes this connection's watches on path, of every kind.
func (c *Conn) Unwatch(path string) {
	const anyKind = 3
	send(c, opRemoveWatches, pathAndMode(path, anyKind), parseNothing, nil)
}

// Read is one part of a MultiRead.
type Read struct {
	Path     string
	Children bool // list it, rather than read its data
}

// ReadResult is the answer to one Read.
type ReadResult struct {
	Node     Node
	Children []string
	Err      error
}

// MultiRead makes many reads in one request. Each succeeds or fails by itself.
func (c *Conn) MultiRead(reads []Read) *async.Future[[]ReadResult] {
	body := func(e *encoder) {
		for _, read := range reads {
			if read.Children {
				e.multiHeader(opGetChildren)
			} else {
				e.multiHeader(opGetData)
			}
			pathAndWatch(read.Path, false)(e)
		}
		e.multiHeader(opEnd)
	}
	count := len(reads)
	parse := func(_ int64, d *decoder) ([]ReadResult, error) { return parseMultiRead(d, count) }
	return send(c, opMultiRead, body, parse, nil)
}

func parseMultiRead(d *decoder, count int) ([]ReadResult, error) {
	results := make([]ReadResult, count)
	for i := range results {
		switch d.multiHeader() {
		case opGetData:
			results[i].Node = d.node()
		case opGetChildren:
			results[i].Children = d.strings()
		case opEnd:
			results[i].Err = codeError(d.int32())
		default:
			return nil, errMalformed
		}
	}
	return results, nil
}
