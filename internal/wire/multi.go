package wire

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

// OpKind is what an Op does.
type OpKind int32

// The operations that a Multi can hold.
const (
	Create OpKind = opCreate
	Delete OpKind = opDelete
	Set    OpKind = opSetData
	Check  OpKind = opCheck
)

// Op is one step of a transaction.
type Op struct {
	Kind    OpKind
	Path    string
	Data    []byte   // Create and Set
	Version int32    // all but Create
	ACL     []zk.ACL // Create
	Flags   int32    // Create: one of zk's Flag constants
}

// multiOverhead is a request's header and a Multi's closing marker.
const multiOverhead = 8 + 9

// Size is the number of bytes that the operation adds to a request.
func (op *Op) Size() int {
	size := 9 + 4 + len(op.Path) + 4 // header, path, and version or flags
	if op.Kind == Create || op.Kind == Set {
		size += 4 + len(op.Data)
	}
	if op.Kind == Create {
		size += 4
		for _, entry := range op.ACL {
			size += 12 + len(entry.Scheme) + len(entry.ID)
		}
	}
	return size
}

func (op *Op) encode(e *encoder) {
	e.multiHeader(int32(op.Kind))
	e.string(op.Path)
	if op.Kind == Create || op.Kind == Set {
		e.bytes(op.Data)
	}
	if op.Kind != Create {
		e.int32(op.Version)
		return
	}
	e.acl(op.ACL)
	e.int32(op.Flags)
}

// Txn is a committed transaction.
type Txn struct {
	Zxid    int64
	Results []OpResult // one for each operation
}

// OpResult is what one operation returned.
type OpResult struct {
	Name string  // Create: the node's name, with any sequence number
	Stat zk.Stat // Set
}

// RefusalError is a transaction that the ensemble agreed to reject. Nothing of it was applied.
type RefusalError struct {
	Index int // of the operation that failed
	Err   error
}

func (r *RefusalError) Error() string { return r.Err.Error() }
func (r *RefusalError) Unwrap() error { return r.Err }

// RefusalOf returns the RefusalError in err, or nil.
func RefusalOf(err error) *RefusalError {
	refusal, _ := errors.AsType[*RefusalError](err)
	return refusal
}

// Multi applies ops atomically. They are encoded before it returns.
func (c *Conn) Multi(ops []Op, hook Answered[Txn]) *async.Future[Txn] {
	return c.multi(inTurn, ops, hook)
}

// UrgentMulti is Multi, but may pass requests that were made before it.
func (c *Conn) UrgentMulti(ops []Op, hook Answered[Txn]) *async.Future[Txn] {
	return c.multi(urgent, ops, hook)
}

func (c *Conn) multi(order order, ops []Op, hook Answered[Txn]) *async.Future[Txn] {
	if err := c.checkMultiSize(ops); err != nil { // before copying what may be huge
		future := async.NewFuture[Txn]()
		future.Fail(err)
		return future
	}
	body := func(e *encoder) {
		for i := range ops {
			ops[i].encode(e)
		}
		e.multiHeader(opEnd)
	}
	count := len(ops)
	parse := func(zxid int64, d *decoder) (Txn, error) {
		results, code, index := parseMulti(d, count)
		if results != nil {
			return Txn{Zxid: zxid, Results: results}, nil
		}
		if code == 0 {
			return Txn{}, errMalformed
		}
		c.checkCode(code)
		if err := codeError(code); Transient(err) {
			return Txn{}, err
		}
		return Txn{}, &RefusalError{Index: index, Err: codeError(code)}
	}
	return sendIn(order, c, opMulti, body, parse, hook)
}

// checkMultiSize also bounds the transaction as the servers log it, with the client's identities spelt out in
// every "auth" ACL entry. They accept one that passes maxLogged, and then can neither replicate nor reload it.
func (c *Conn) checkMultiSize(ops []Op) error {
	const maxLogged = 2*MaxRequest - 1024
	size, growth := multiOverhead, 0
	for i := range ops {
		size += ops[i].Size()
		for _, entry := range ops[i].ACL {
			if ops[i].Kind == Create && entry.Scheme == "auth" {
				growth += c.identities
			}
		}
	}
	if err := c.checkSize(size); err != nil || size+growth <= maxLogged {
		return err
	}
	return fmt.Errorf("%w: with the creator's id in each ACL the transaction may take %d bytes, and ZooKeeper can store %d",
		ErrTooLarge, size+growth, maxLogged)
}

// addIdentity notes that the server knows the client by one more id, of at most size bytes.
func (c *Conn) addIdentity(size int) {
	const entryAndScheme = 12 + len("digest")
	c.identities += entryAndScheme + size
}

// parseMulti returns the results, or else the code and index of the operation that failed. It returns
// neither for a reply that it cannot read.
func parseMulti(d *decoder, count int) (results []OpResult, code int32, index int) {
	results = make([]OpResult, count)
	rolledBack := false
	for i := range results {
		switch op := d.multiHeader(); op {
		case opCreate, opCreate2:
			results[i].Name = zpath.Name(d.string())
			if op == opCreate2 { // how a container's creation is answered
				d.stat()
			}
		case opSetData:
			results[i].Stat = d.stat()
		case opDelete, opCheck:
		case opEnd:
			if code := d.int32(); code != 0 {
				return nil, code, i
			}
			rolledBack = true
		default:
			return nil, 0, 0
		}
	}
	if rolledBack {
		return nil, 0, 0
	}
	return results, 0, 0
}
