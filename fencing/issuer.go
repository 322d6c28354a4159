package fencing

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// Issuer hands out tokens with no lock, for work where the latest to start should win. It is safe for
// concurrent use.
type Issuer struct {
	client  *session.Client
	path    string
	invalid error // what is wrong with the path
}

// NewIssuer returns an issuer whose transactions name the node at path, so that node's ACL decides who may
// use it. The first call creates the node if it is missing. Its data is never read or written, and deleting it
// does not set tokens back.
func NewIssuer(c *zkrecipes.Client, path string) *Issuer {
	return &Issuer{client: (*session.Client)(c), path: path, invalid: zpath.Validate(path)}
}

// Next returns a token that is unique, and above every token that any issuer or grant of the ensemble had
// given before the call began. Tokens are not consecutive.
//
// One transaction serves the client's callers that are waiting when it is sent, up to 256 of them. Nothing
// is reserved ahead, so Next needs a quorum. It rides out a lost connection or session, as far as ctx and
// the client's retry policy allow; an attempt that fails only leaves a gap.
func (i *Issuer) Next(ctx context.Context) (zkrecipes.Token, error) {
	var token int64
	err := i.invalid
	if err == nil {
		err = i.client.Do(ctx, func(ctx context.Context, conn *session.Conn) (err error) {
			token, err = i.issue(ctx, conn)
			return err
		})
	}
	return zkrecipes.Token(token), session.Fail(ctx, "issue token", i.path, err)
}

// issue takes a turn in a transaction that has yet to be sent. A check changes nothing, but the quorum
// orders and logs it like any write.
func (i *Issuer) issue(ctx context.Context, conn *session.Conn) (int64, error) {
	for {
		shared, err := conn.Share(session.Share{Ops: []session.Op{session.Check(i.path)}, Turns: 1}).Wait(ctx)
		if err == nil {
			return session.Token(shared.Zxid, shared.FirstTurn)
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return 0, err
		}
		created, err := conn.Commit(ctx, session.Create(i.path))
		if err == nil {
			return session.Token(created.Zxid, 0)
		}
		if !errors.Is(err, zk.ErrNodeExists) {
			return 0, cmp.Or(context.Cause(ctx), err) // whether the node was made is of no concern to the caller
		}
	}
}
