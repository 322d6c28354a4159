package queue

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// join creates the ticket's nodes, exactly once. It runs under the session's context and not a caller's,
// because a create that has been sent must be seen through to be cleaned up.
func (t *ticket) join(ctx context.Context, conn *session.Conn) error {
	if t.unsure {
		if err := t.search(ctx, conn); err != nil {
			return err
		}
		t.unsure = false
	}
	if t.places[0].node == "" {
		t.chooseDirs(conn)
		if err := t.wanted.Err(); err != nil {
			return context.Cause(t.wanted)
		}
		err := t.createShared(ctx, conn)
		if wire.RefusalOf(err) != nil {
			err = t.createAlone(ctx, conn)
		}
		if err != nil {
			t.unsure = errors.Is(err, wire.ErrReplyLost)
			return err
		}
	}
	for _, p := range t.places {
		if p.self.name == "" || p.self.sequence >= wornOut {
			return &wornOutError{p.Spec}
		}
		t.guards = append(t.guards, session.Check(p.node))
	}
	t.vigil = newVigil(conn, t.places)
	return nil
}

// dirFlags makes directories containers, which the server removes once they are empty. kazoo checks for its
// directory only once, so there it must stay.
func (s *Spec) dirFlags() int32 {
	if s.Naming == zkrecipes.Kazoo {
		return zk.FlagPersistent
	}
	return zk.FlagContainer
}

func (p *place) createOp() session.Op {
	return session.Op{
		Kind: session.OpCreate, Path: zpath.Join(p.Dir, p.prefix), Data: p.Data,
		Flags: zk.FlagEphemeralSequential, ParentFlags: p.dirFlags(),
	}
}

// chooseDirs decides which directories to make along with the nodes. A look that fails leaves the guess standing.
func (t *ticket) chooseDirs(conn *session.Conn) {
	looks := make(map[*place]*async.Future[zk.Stat])
	for _, p := range t.places {
		p.memo, p.guess = t.desk.dirs.use(p.Dir)
		if p.madeDir = p.guess.missing && p.Dir != "/"; p.guess.doubtful && p.Dir != "/" {
			looks[p] = conn.Stat(p.Dir)
		}
	}
	for p, look := range looks {
		if _, err := look.Wait(t.wanted); err == nil || errors.Is(err, zkrecipes.ErrNoNode) {
			p.madeDir = err != nil
		}
	}
}

// createShared takes one round trip, listing included.
func (t *ticket) createShared(ctx context.Context, conn *session.Conn) error {
	share := session.Share{Turns: t.seal()}
	for _, p := range t.places {
		p.sharing = t.desk.dirs.sharing(p.memo, share.Turns)
		if p.madeDir {
			share.Ops = append(share.Ops, session.Op{Kind: session.OpCreate, Path: p.Dir, Flags: p.dirFlags()})
		} else {
			share.List = append(share.List, p.Dir)
		}
		share.Ops = append(share.Ops, p.createOp())
	}
	done, err := conn.Share(share).Wait(ctx)
	t.zxid, t.firstTurn = done.Zxid, done.FirstTurn
	if err != nil {
		return err
	}
	results, listings := done.Results, done.Listings
	for _, p := range t.places {
		if p.madeDir {
			results = results[1:]
		} else {
			p.listing, listings = listings[0], listings[1:]
		}
		t.desk.dirs.learn(p.guess, p.madeDir)
		p.created(results[0].Name)
		results = results[1:]
	}
	return nil
}

// createAlone finds out what is missing, and gives errors that are certainly the ticket's own.
func (t *ticket) createAlone(ctx context.Context, conn *session.Conn) error {
	ops := make([]session.Op, len(t.places))
	for i, p := range t.places {
		ops[i], p.madeDir = p.createOp(), false
	}
	done, err := conn.Commit(ctx, ops...)
	t.zxid, t.firstTurn = done.Zxid, 0
	if refusal := wire.RefusalOf(err); refusal != nil {
		return t.blame(t.places[refusal.Index], err)
	}
	if err != nil {
		return err
	}
	slices.Sort(done.Parents)
	for i, p := range t.places {
		_, p.madeDir = slices.BinarySearch(done.Parents, p.Dir)
		t.desk.dirs.learn(p.guess, p.madeDir)
		if p.created(done.Results[i].Name); p.stale {
			p.listing = conn.Children(p.Dir)
		}
	}
	return nil
}

// search looks for the nodes of a create whose reply was lost.
func (t *ticket) search(ctx context.Context, conn *session.Conn) error {
	prefix := "/"
	if len(t.places) == 1 {
		prefix = t.places[0].Dir
	}
	paths, err := conn.OwnNodes(ctx, prefix)
	if err != nil {
		return err
	}
	slices.Sort(paths)
	found := 0
	for _, p := range t.places {
		stem := zpath.Join(p.Dir, p.prefix)
		if at, _ := slices.BinarySearch(paths, stem); at < len(paths) && strings.HasPrefix(paths[at], stem) {
			p.created(zpath.Name(paths[at]))
			p.stale = true
			found++
		}
	}
	if !slices.ContainsFunc(t.places, func(p *place) bool { return p.node != "" }) {
		return nil
	}
	if found < len(t.places) {
		return errNodeGone
	}
	node, err := conn.Get(t.places[0].node).Wait(ctx)
	if errors.Is(err, zkrecipes.ErrNoNode) {
		return errNodeGone
	}
	t.zxid = node.Stat.Czxid
	return err
}
