package session

import (
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// AnyVersion matches whatever version a node has.
const AnyVersion int32 = -1

// OpKind is what an Op does.
type OpKind int

// The kinds of Op.
const (
	OpCreate OpKind = iota + 1
	OpPut           // create or overwrite
	OpSet
	OpDelete
	OpCheck
)

func (k OpKind) String() string {
	return [...]string{"zero Op", "create", "put", "set", "delete", "check"}[k]
}

// Op is one step of a transaction.
type Op struct {
	Kind    OpKind
	Path    string
	Data    []byte
	Version int32

	// The rest is for operations that create. Flags are zk's, and zero means persistent.
	Flags       int32
	ParentFlags int32    // for the parents that Commit adds below the chroot
	ACL         []zk.ACL // nil: the client's
}

// Check is an operation that passes if the node exists.
func Check(path string) Op { return Op{Kind: OpCheck, Path: path, Version: AnyVersion} }

// Create is an operation that makes an empty, persistent node.
func Create(path string) Op { return Op{Kind: OpCreate, Path: path} }

// Delete is an operation that removes the node, whatever its version.
func Delete(path string) Op { return Op{Kind: OpDelete, Path: path, Version: AnyVersion} }

// ValidateOps checks operations that come from users.
func ValidateOps(ops []Op) error {
	for i, op := range ops {
		if op.Kind == 0 {
			return fmt.Errorf("operation %d is a zero Op", i)
		}
		err := zpath.Validate(op.Path)
		if err == nil && op.Version < AnyVersion {
			err = fmt.Errorf("invalid version %d", op.Version)
		}
		if err == nil && op.ACL != nil {
			err = ValidateACL(op.ACL)
		}
		if err != nil {
			return fmt.Errorf("%v: %w", op.Kind, err)
		}
	}
	return nil
}

// ValidateACL finds the mistakes that need no server to see. It never quotes an id, which may be secret.
func ValidateACL(acl []zk.ACL) error {
	if len(acl) == 0 {
		return fmt.Errorf("%w: it has no entries", zk.ErrInvalidACL)
	}
	for i, entry := range acl {
		var problem string
		switch {
		case entry.Scheme == "":
			problem = "has no scheme"
		case entry.Perms&^zk.PermAll != 0:
			problem = fmt.Sprintf("has unknown permissions %#x", entry.Perms)
		case entry.Scheme == "digest" && strings.Count(entry.ID, ":") != 1:
			problem = "is not user:hash; make it with zk.DigestACL"
		default:
			continue
		}
		return fmt.Errorf("%w: entry %d %s", zk.ErrInvalidACL, i, problem)
	}
	return nil
}

// Blame names the operation that a refusal is about.
func Blame(ops []Op, err error) error {
	if refusal := wire.RefusalOf(err); refusal != nil {
		op := ops[refusal.Index]
		return fmt.Errorf("%v %s: %w", op.Kind, op.Path, err)
	}
	return err
}

// onWire gives the operation as the server takes it. A put starts out as a set.
func (c *Conn) onWire(op Op) wire.Op {
	kinds := [...]wire.OpKind{OpCreate: wire.Create, OpPut: wire.Set, OpSet: wire.Set, OpDelete: wire.Delete, OpCheck: wire.Check}
	sent := wire.Op{Kind: kinds[op.Kind], Path: c.root.Absolute(op.Path), Data: op.Data, Version: op.Version, Flags: op.Flags, ACL: op.ACL}
	if op.Kind == OpPut {
		sent.Version = AnyVersion
	}
	if sent.ACL == nil {
		sent.ACL = c.session.client.config.ACL
	}
	return sent
}

// Write sends ops as one transaction, just as they are: it adds no parents, and a put is a set.
func (c *Conn) Write(ops ...Op) *async.Future[wire.Txn] {
	sent := make([]wire.Op, len(ops))
	for i, op := range ops {
		sent[i] = c.onWire(op)
	}
	return c.multi(sent)
}

// Size is the number of bytes that op adds to a transaction.
func (c *Conn) Size(op Op) int {
	sent := c.onWire(op)
	return sent.Size()
}
