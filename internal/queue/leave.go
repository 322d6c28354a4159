package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

// departure removes a ticket's nodes. Their names are unique, so a delete is safe to repeat.
type departure struct {
	dirs      *dirs
	places    []*place // whose nodes may remain
	baton     bool     // the ticket has held
	triedOnce bool
	replyLost bool
	robbed    bool // a node was gone before the ticket removed it
}

// leave returns when the ticket's nodes are gone or the session is. A node that stays blocks everyone behind
// it, so even a refusal is tried again, after the last grant has been told of it.
func (t *ticket) leave() {
	d := departure{dirs: &t.desk.dirs, places: slices.DeleteFunc(slices.Clone(t.places), func(p *place) bool { return p.node == "" })}
	d.baton = t.grant != nil
	life := t.session.Context()
	for len(d.places) > 0 {
		err := t.session.Persist(life, d.attempt)
		if t.grant != nil {
			for _, p := range t.places {
				if err == nil && p.passed != nil { // or a release could return with the lock still blocked
					_ = async.Await(life, p.passed)
				}
			}
			if err == nil && d.robbed {
				t.grant.Finish(fmt.Errorf("%w: %w", zkrecipes.ErrLost, errNodeGone))
			}
			t.grant.Finish(err)
		}
		if err == nil || life.Err() != nil {
			return
		}
		t.failTurns(err)
		t.session.Client().Log().Error("cannot remove a contender's node, which blocks those behind it",
			zap.String("path", d.places[0].node), zap.Error(err))
		_ = async.Sleep(life, t.session.Timeout()/4)
	}
}

func (d *departure) attempt(ctx context.Context, conn *session.Conn) (err error) {
	defer func() { d.replyLost = d.replyLost || errors.Is(err, wire.ErrReplyLost) }()
	if !d.triedOnce {
		d.triedOnce = true
		if err := d.removeShared(ctx, conn); wire.RefusalOf(err) == nil && !errors.Is(err, wire.ErrTooLarge) {
			return err
		}
	}
	replies := make([]*async.Future[wire.Txn], len(d.places))
	for i, p := range d.places {
		replies[i] = conn.Write(session.Delete(p.node))
	}
	var left []*place
	for i, reply := range replies {
		switch _, failure := reply.Wait(ctx); {
		case errors.Is(failure, zkrecipes.ErrNoNode):
			d.robbed = d.robbed || !d.replyLost
		case failure != nil:
			if left = append(left, d.places[i]); !errors.Is(err, wire.ErrReplyLost) {
				err = failure
			}
		}
	}
	d.places = left
	return err
}

// removeShared also removes the directories that the ticket made, unless they are in steady use, so that
// locks on many keys leave nothing behind. Anyone else's node or data in one makes the server refuse.
func (d *departure) removeShared(ctx context.Context, conn *session.Conn) error {
	var share session.Share
	for _, p := range slices.Backward(d.places) {
		if d.baton && p.hasBaton() {
			share.Ops = append(share.Ops, batonOps(p.node)...)
		} else {
			share.Ops = append(share.Ops, session.Delete(p.node))
		}
		if p.madeDir && p.dirFlags() == zk.FlagContainer && d.dirs.retire(p.memo, p.guess) {
			share.Ops = append(share.Ops, session.Op{Kind: session.OpDelete, Path: p.Dir, Version: 0})
		}
	}
	_, err := conn.Share(share).Wait(ctx)
	if err != nil {
		for _, p := range d.places {
			d.dirs.kept(p.memo)
		}
	}
	return err
}
