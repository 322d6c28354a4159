package config

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/document"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/retry"
)

// Get reads a document once, after catching up with the leader. It waits through a lost connection or session.
func Get[T any](ctx context.Context, c *zkrecipes.Client, path string, opts ...Option) (value T, err error) {
	o, err := prepare(c, path, opts)
	var node *wire.Node
	if err == nil {
		node, err = fetch(ctx, c, path)
	}
	if err == nil {
		value, err = valueOf[T](node, o)
	}
	return value, session.Fail(ctx, "get config", path, err)
}

// Set replaces the whole document, or creates it and its parents. It refuses with [ErrInvalid] a value that is
// not valid or would not read back as it is. If the reply is lost, the error includes
// [zkrecipes.ErrUnknownOutcome].
func Set[T any](ctx context.Context, c *zkrecipes.Client, path string, v T, opts ...Option) error {
	o, err := prepare(c, path, opts)
	var data []byte
	if err == nil {
		data, err = document.Write(o.codec, v)
	}
	if err == nil {
		_, err = (*session.Client)(c).Commit(ctx, session.Op{Kind: session.OpPut, Path: path, Data: data})
	}
	return session.Fail(ctx, "set config", path, err)
}

// Update reads the document, calls change, writes the result unless someone else has written meanwhile, and
// returns the new value. After a conflict it starts again, so change may run several times. It never does so
// after [zkrecipes.ErrUnknownOutcome]. An error from change is returned, and nothing is written.
//
// What change left alone stays as it was, fields that T does not know included, and a default stays out of the
// document. What it set reads back as set, zero values and deleted map keys too. If it changed nothing, nothing
// is written. Only JSON keeps its order of keys; YAML loses its comments, anchors and tags.
//
// The result must be valid. The stored document need only decode, so that change can mend it.
func Update[T any](ctx context.Context, c *zkrecipes.Client, path string, change func(*T) error, opts ...Option) (T, error) {
	var value T
	o, err := prepare(c, path, opts)
	if err == nil && change == nil {
		err = errors.New("the change function is nil")
	}
	if err == nil {
		var result error
		err = retry.Do(ctx, afterConflict, func(ctx context.Context) error {
			if value, result = updateOnce(ctx, c, path, change, o); result == errConflict { //nolint:errorlint // never wrapped
				return result
			}
			return nil
		})
		if err == nil {
			err = result
		}
	}
	if err != nil {
		return *new(T), session.Fail(ctx, "update config", path, err)
	}
	return value, nil
}

var (
	errConflict   = errors.New("someone else changed the document")
	afterConflict = retry.Exponential(2*time.Millisecond, 200*time.Millisecond)
)

func updateOnce[T any](ctx context.Context, c *zkrecipes.Client, path string, change func(*T) error, o options) (value T, err error) {
	node, err := fetch(ctx, c, path)
	if err != nil {
		return value, err
	}
	op := session.Create(path)
	var stored []byte
	if node != nil {
		op.Kind, op.Version, stored = session.OpSet, node.Stat.Version, node.Data
	} else if !o.optional {
		return value, zkrecipes.ErrNoNode
	}
	if op.Data, value, err = document.Edit(o.codec, stored, change); err != nil || bytes.Equal(op.Data, stored) {
		return value, err
	}
	// A node that is deleted and made again repeats its versions, and the server can check nothing else. A second
	// look leaves that only a round trip to happen in, however long change took.
	if again, err := fetch(ctx, c, path); err != nil {
		return value, err
	} else if node != nil && again != nil && again.Stat.Mzxid != node.Stat.Mzxid {
		return value, errConflict
	}
	_, err = (*session.Client)(c).Commit(ctx, op)
	if errors.Is(err, zkrecipes.ErrBadVersion) || errors.Is(err, zkrecipes.ErrNodeExists) || errors.Is(err, zkrecipes.ErrNoNode) {
		return value, errConflict
	}
	return value, err
}

// fetch returns nil for a missing node. The data of one that exists is never nil.
func fetch(ctx context.Context, c *zkrecipes.Client, path string) (*wire.Node, error) {
	var node wire.Node
	err := (*session.Client)(c).Do(ctx, func(ctx context.Context, conn *session.Conn) (err error) {
		conn.Sync()
		node, err = conn.Get(path).Wait(ctx)
		return err
	})
	if errors.Is(err, zkrecipes.ErrNoNode) {
		return nil, nil
	}
	return &node, err
}

func valueOf[T any](node *wire.Node, o options) (T, error) {
	switch {
	case node != nil:
		return document.Read[T](o.codec, node.Data)
	case o.optional:
		return document.Defaults[T]()
	}
	return *new(T), zkrecipes.ErrNoNode
}
