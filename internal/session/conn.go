package session

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// Conn is one connection of a session. Its methods that return a future send at once and never block, so
// requests made one after another share a round trip.
type Conn struct {
	session *Session
	link    *wire.Conn
	root    zpath.Root
	watches watches
	group   group

	// provable is the lease base that a write sent now would prove by committing.
	provable atomic.Pointer[time.Time]
}

func newConn(s *Session, link *wire.Conn) *Conn {
	c := &Conn{session: s, link: link, root: s.client.config.Root}
	c.provable.Store(&link.Dialed)
	c.watches.byPath = make(map[string]*pathWatches)
	c.watches.audited = time.Now()
	link.OnEvent(c.dispatch)
	return c
}

func (c *Conn) alive() bool { return c != nil && c.link.Context().Err() == nil }

// Session is the session that the connection serves.
func (c *Conn) Session() *Session { return c.session }

// Done closes when the connection, and with it every watch set on it, is gone.
func (c *Conn) Done() <-chan struct{} { return c.link.Context().Done() }

// AfterDone is [context.AfterFunc] for the end of the connection.
func (c *Conn) AfterDone(f func()) (stop func() bool) { return context.AfterFunc(c.link.Context(), f) }

// Err is nil while the connection lasts, and then a transient error.
func (c *Conn) Err() error { return context.Cause(c.link.Context()) }

// Get reads a node.
func (c *Conn) Get(path string) *async.Future[wire.Node] {
	return c.link.Get(c.root.Absolute(path), false, nil)
}

// Stat reads a node's metadata.
func (c *Conn) Stat(path string) *async.Future[zk.Stat] {
	return c.link.Stat(c.root.Absolute(path), false, nil)
}

// Children lists a node's children, in no order. Keeping one name keeps the memory of them all.
func (c *Conn) Children(path string) *async.Future[[]string] {
	return c.link.Children(c.root.Absolute(path))
}

// MultiRead makes many reads in one request, which must fit [wire.MaxRequest]. It takes over reads.
func (c *Conn) MultiRead(reads []wire.Read) *async.Future[[]wire.ReadResult] {
	for i := range reads {
		reads[i].Path = c.root.Absolute(reads[i].Path)
	}
	return c.link.MultiRead(reads)
}

// Sync makes the requests sent after it see every write that had been acknowledged to anyone.
func (c *Conn) Sync() wire.Ack { return c.link.Sync() }

// Barrier sends a write that changes nothing. Once it is answered, every earlier write of this session, on
// any connection, has been applied or never will be, and reads sent after it show which. A Sync would not
// do: a deposed leader answers that too. The caller may ignore a [wire.RefusalError].
func (c *Conn) Barrier() *async.Future[wire.Txn] {
	return c.multi(emptyWrite)
}

var emptyWrite = []wire.Op{{Kind: wire.Check, Path: "/", Version: AnyVersion}}

// AwaitBarrier sends a Barrier and waits for it.
func (c *Conn) AwaitBarrier(ctx context.Context) error {
	_, err := c.Barrier().Wait(ctx)
	if wire.RefusalOf(err) != nil {
		return nil
	}
	return err
}

// OwnNodes finds out what became of creates whose replies were lost. Behind a Barrier, it lists the session's
// ephemeral nodes whose paths start with prefix.
func (c *Conn) OwnNodes(ctx context.Context, prefix string) ([]string, error) {
	if err := c.AwaitBarrier(ctx); err != nil {
		return nil, err
	}
	paths, err := c.link.Ephemerals(c.root.Absolute(prefix)).Wait(ctx)
	for i, path := range paths {
		paths[i] = c.root.Relative(path)
	}
	return paths, err
}

func (c *Conn) multi(ops []wire.Op) *async.Future[wire.Txn] { return c.link.Multi(ops, c.renewal()) }

// renewal goes with every transaction, so that each one that the quorum agrees on renews the lease.
func (c *Conn) renewal() wire.Answered[wire.Txn] {
	base := c.provable.Load()
	return func(_ wire.Txn, err error) {
		if err == nil || wire.RefusalOf(err) != nil {
			c.session.lease.extend(*base)
		}
	}
}

// Plain makes one of zk's own calls on the server's form of path. See [wire.Plain].
func Plain[T any](ctx context.Context, c *Conn, path string, call func(*zk.Conn, string) (T, error)) (T, error) {
	return wire.Plain(ctx, c.link, func(conn *zk.Conn) (T, error) { return call(conn, c.root.Absolute(path)) })
}

// SetACL replaces a node's ACL. It is never repeated: a second attempt could undo someone's later change,
// or be refused by the very ACL that the first one set.
func (c *Conn) SetACL(ctx context.Context, path string, acl []zk.ACL) error {
	_, err := c.link.SetACL(c.root.Absolute(path), acl).Wait(ctx)
	if err != nil && errors.Is(err, context.Cause(ctx)) {
		return fmt.Errorf("%w: %w", ErrUnknownOutcome, err)
	}
	return Uncertain(err)
}
