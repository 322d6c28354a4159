package barrier

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

// visit is one party's way through one round. Its goroutine runs from Enter until the party's node is gone,
// so that a party notices its neighbour's death while it is still at work.
type visit struct {
	*Double
	wanted  context.Context // ends if Enter fails
	abandon context.CancelFunc
	entered *async.Future[struct{}]
	leaving chan struct{}
	verdict *async.Future[struct{}]
	gone    chan struct{}

	// The rest belongs to the goroutine.
	id        string // empty until a create has been sent
	node      string
	session   *session.Session // in which it was sent
	unreserve func()
	dirKnown  bool // the barrier's path has been seen to exist
}

func newVisit(d *Double) *visit {
	v := &visit{
		Double: d, entered: async.NewFuture[struct{}](), verdict: async.NewFuture[struct{}](),
		leaving: make(chan struct{}), gone: make(chan struct{}), unreserve: func() {},
	}
	v.wanted, v.abandon = context.WithCancel(context.Background())
	return v
}

func (v *visit) run() {
	defer close(v.gone)
	defer func() { v.unreserve() }()
	err := v.client.Persist(v.wanted, func(ctx context.Context, conn *session.Conn) error {
		return newAttendance(v, conn).run(ctx)
	})
	if err == nil {
		return
	}
	v.verdict.Fail(err)
	v.entered.Fail(err)
	if v.id == "" {
		return
	}
	// Only the session's own Persist outlasts a refusal to connect. If the session ends, so does the node.
	err = v.session.Persist(v.session.Context(), v.withdraw)
	if errors.Is(err, session.ErrEnded) {
		err = v.client.Persist(context.Background(), v.withdraw) // to end the round that this breaks
	}
	if err != nil && !errors.Is(err, session.ErrClosed) {
		v.client.Log().Error("cannot withdraw from a barrier", zap.String("path", string(v.dir)), zap.Error(err))
	}
}

// withdraw removes the party's node, and ends the round that this breaks.
func (v *visit) withdraw(ctx context.Context, conn *session.Conn) error {
	if v.node == "" {
		found, err := conn.OwnNodes(ctx, v.dir.place(v.parties, v.id))
		if err != nil || len(found) == 0 {
			return err
		}
		v.node = found[0]
	}
	for ops := []session.Op{session.Delete(v.node)}; ops != nil; {
		write, survey := conn.Write(ops...), v.dir.survey(conn)
		if _, err := write.Wait(ctx); err != nil && !overtaken(err) {
			return err
		}
		now, err := survey.wait(ctx)
		if errors.Is(err, session.ErrIncompatible) {
			return nil // no round of ours
		} else if err != nil {
			return err
		}
		ops = now.verdict()
	}
	return nil
}

// queue creates the party's node under a new id, and surveys the barrier in the same round trip.
func (v *visit) queue(ctx context.Context, conn *session.Conn, watches *lookout) (*view, error) {
	id := fmt.Sprintf("%s.%0*x", v.party, attemptLength, v.attempts.Add(1))
	op := session.Op{Kind: session.OpCreate, Path: v.dir.place(v.parties, id), Flags: zk.FlagEphemeralSequential}
	if most := mostParties(conn.RequestLimit(), conn.Size(op)); v.parties > most {
		return nil, fmt.Errorf("%w: %d parties, where one transaction on this path has room for %d", wire.ErrTooLarge, v.parties, most)
	}
	op.Data = []byte(conn.Session().Client().Name()) // for Inspect
	unreserve, err := conn.Session().ReserveEphemeral(op.Path)
	if err != nil {
		return nil, err
	}
	v.unreserve()
	v.id, v.node, v.session, v.unreserve = id, "", conn.Session(), unreserve

	watches.stop()
	watches.expect(v.dir.inside(id), v.entered)
	if !v.dirKnown && v.dir != "/" {
		conn.Write(session.Create(string(v.dir))) // if it is refused, the next write says whether that matters
	}
	write, survey := conn.Write(op), v.dir.survey(conn)
	txn, err := write.Wait(ctx)
	if errors.Is(err, zk.ErrNoNode) {
		var done session.Committed
		done, err = conn.Commit(ctx, op)
		txn, survey = done.Txn, v.dir.survey(conn)
	}
	if err != nil {
		return nil, err
	}
	v.node, v.dirKnown = v.dir.child(txn.Results[0].Name), true
	return survey.wait(ctx)
}

// mostParties is how many fit in a verdict, which for each has an id in the record and three operations, none
// larger than the one that creates a party's node. Two parties' worth is left for the rest.
func mostParties(limit, createSize int) int { return limit/(3*createSize+2*idLength) - 2 }
