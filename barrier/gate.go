package barrier

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// Gate holds waiters while its node exists, like Curator's DistributedBarrier and kazoo's Barrier, with which
// it can share a path. It stays shut until it is opened, whatever becomes of the client that shut it.
type Gate struct {
	client *session.Client
	path   string
}

// NewGate returns the gate at path. It does no I/O. A gate that has never been shut is open.
func NewGate(c *zkrecipes.Client, path string) *Gate { return &Gate{(*session.Client)(c), path} }

// Shut shuts the gate, and changes nothing if it is shut already.
//
// After a lost reply it finds out what happened. If the gate is then open, and may have been opened since,
// Shut returns [zkrecipes.ErrUnknownOutcome] rather than undo that.
func (g *Gate) Shut(ctx context.Context) error {
	write := gateWrite{client: g.client}
	var before wire.ReadResult // the parent, when the write was sent
	return g.call(ctx, "shut gate", write.do, func(ctx context.Context, conn *session.Conn) error {
		gate, parent, err := g.read(ctx, conn)
		if err != nil || !errors.Is(gate.Err, zk.ErrNoNode) {
			return err
		}
		if write.lostIn != nil && (!write.settled(conn) || !sameChildren(before, parent)) {
			return zkrecipes.ErrUnknownOutcome
		}
		before = parent
		if err := write.send(ctx, conn, session.Create(g.path)); !errors.Is(err, zk.ErrNodeExists) {
			return err
		}
		return nil
	})
}

// sameChildren reports whether two reads of a node prove that no child came or went between them.
func sameChildren(a, b wire.ReadResult) bool {
	return errors.Is(a.Err, zk.ErrNoNode) && errors.Is(b.Err, zk.ErrNoNode) ||
		a.Err == nil && b.Err == nil && a.Node.Stat.Pzxid == b.Node.Stat.Pzxid
}

// Open lets every waiter through, and changes nothing if the gate is open already. After a lost reply it never
// undoes a later Shut.
//
// It deletes the gate's node, whoever made it and whatever it holds, since other libraries put data there. A node
// with children is [zkrecipes.ErrNotEmpty].
func (g *Gate) Open(ctx context.Context) error {
	write := gateWrite{client: g.client}
	var shutting int64 // the transaction that made the node to be deleted
	return g.call(ctx, "open gate", write.do, func(ctx context.Context, conn *session.Conn) error {
		for {
			gate, _, err := g.read(ctx, conn)
			switch {
			case err != nil, errors.Is(gate.Err, zk.ErrNoNode):
				return err
			case gate.Err != nil:
				return gate.Err
			case shutting != 0 && shutting != gate.Node.Stat.Czxid:
				return nil
			case !write.settled(conn):
				return zkrecipes.ErrUnknownOutcome
			}
			shutting = gate.Node.Stat.Czxid
			err = write.send(ctx, conn, session.Op{Kind: session.OpDelete, Path: g.path, Version: gate.Node.Stat.Version})
			if !overtaken(err) {
				return err
			}
		}
	})
}

// Wait returns once the gate is open, or has been open since Wait first saw it shut: it does not miss an Open
// that is followed at once by a Shut, even while disconnected. It sees every Shut that returned before the call.
func (g *Gate) Wait(ctx context.Context) error {
	var shutting int64 // the transaction that made the node being waited on
	return g.call(ctx, "wait at gate", g.client.Persist, func(ctx context.Context, conn *session.Conn) error {
		watches := newLookout(conn)
		defer watches.stop()
		for {
			synced := conn.Sync()
			stat, err := watches.watch(g.path, watches.wake).Wait(ctx)
			if _, err := synced.Wait(ctx); err != nil {
				return err
			}
			if errors.Is(err, zk.ErrNoNode) || err == nil && shutting != 0 && shutting != stat.Czxid {
				return nil
			}
			if err != nil {
				return err
			}
			shutting = stat.Czxid
			select {
			case <-watches.woken:
			case <-conn.Done():
				return conn.Err()
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	})
}

func (g *Gate) call(ctx context.Context, op string, run func(context.Context, session.Attempt) error, attempt session.Attempt) error {
	err := zpath.Validate(g.path)
	if g.path == "/" {
		err = errors.New("the root cannot be a gate")
	}
	if err == nil {
		err = run(ctx, attempt)
	}
	return session.Fail(ctx, op, g.path, err)
}

func (g *Gate) read(ctx context.Context, conn *session.Conn) (gate, parent wire.ReadResult, err error) {
	synced := conn.Sync()
	results, err := conn.MultiRead([]wire.Read{{Path: g.path}, {Path: zpath.Parent(g.path)}}).Wait(ctx)
	if err == nil {
		_, err = synced.Wait(ctx)
	}
	if err != nil {
		return gate, parent, err
	}
	return results[0], results[1], nil
}
