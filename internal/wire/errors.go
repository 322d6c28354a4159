package wire

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"
)

// A request that meets passing trouble fails with one of these two.
var (
	// ErrNotSent means that the request certainly had no effect.
	ErrNotSent = errors.New("no connection to ZooKeeper")
	// ErrReplyLost means that the request may have been applied. Its connection is closed.
	ErrReplyLost = errors.New("connection to ZooKeeper lost")
)

// Errors that zk has no value for.
var (
	ErrTooLarge     = errors.New("too large")
	ErrServerTooOld = errors.New("server is too old: ZooKeeper 3.6 or later is needed")
	errMalformed    = errors.New("malformed reply")
	errNoTreeWatch  = errors.New("the server has no persistent watches: is its watchManagerName WatchManagerOptimized?")
)

// Transient reports whether err is passing trouble, which another attempt may not meet.
func Transient(err error) bool { return errors.Is(err, ErrNotSent) || errors.Is(err, ErrReplyLost) }

// ZooKeeper's result codes.
const (
	codeMarshalling    = -5 // also the answer to a request that made the server throw
	codeUnimplemented  = -6
	codeSessionExpired = -112
	codeSessionMoved   = -118
	codeNotReadOnly    = -119
	// codeReplyTooLarge is our own. It stands in for a reply that was skipped unread.
	codeReplyTooLarge = -1000
	// codeNoTreeWatch is our own too. It stands in for codeMarshalling in answer to opAddWatch.
	codeNoTreeWatch = -1001
)

var codeErrors = map[int32]error{
	0:                  nil,
	codeUnimplemented:  ErrServerTooOld,
	-8:                 zk.ErrBadArguments,
	-101:               zk.ErrNoNode,
	-102:               fmt.Errorf("%w: the node's ACL refuses this client (wrong or missing user or password?)", zk.ErrNoAuth),
	-103:               zk.ErrBadVersion,
	-108:               zk.ErrNoChildrenForEphemerals,
	-110:               zk.ErrNodeExists,
	-111:               zk.ErrNotEmpty,
	codeSessionExpired: fmt.Errorf("%w: the session has expired", ErrNotSent),
	-114:               fmt.Errorf("%w (an unknown scheme, a malformed id, or \"auth\" from a client that the server has not identified)", zk.ErrInvalidACL),
	-115:               zk.ErrAuthFailed,
	codeSessionMoved:   fmt.Errorf("%w: the session has moved to another server", ErrNotSent),
	codeNotReadOnly:    fmt.Errorf("%w: the server is read-only", ErrNotSent),
	-120:               errors.New("the server does not let local sessions create ephemeral nodes"),
	-121:               errors.New("no such watch"),
	-124:               fmt.Errorf("%w: the server requires credentials that this client does not have", zk.ErrAuthFailed),
	-125:               fmt.Errorf("%w: the path's quota is exceeded", ErrTooLarge),
	-127:               fmt.Errorf("%w: the server is shedding load", ErrNotSent),
	codeNoTreeWatch:    errNoTreeWatch,
	codeReplyTooLarge:  fmt.Errorf("%w: the reply is over the limit of %d bytes", ErrTooLarge, maxReply),
}

// codeError takes every code that it does not know, the server's time-outs and internal faults among
// them, to leave the outcome open.
func codeError(code int32) error {
	if err, known := codeErrors[code]; known {
		return err
	}
	return fmt.Errorf("%w: the server answered with error %d", ErrReplyLost, code)
}

// spoilsConnection reports whether nothing more should be asked on a connection that answered with code.
func spoilsConnection(code int32) bool {
	_, known := codeErrors[code]
	return !known || code == codeSessionExpired || code == codeSessionMoved || code == codeNotReadOnly
}

// fromZK gives an error of zk's the meaning that the same answer has on a Conn.
func fromZK(err error) error {
	if err == nil {
		return nil
	}
	var code int32
	if _, scanErr := fmt.Sscanf(err.Error(), "unknown error: %d", &code); scanErr == nil {
		return codeError(code)
	}
	for _, mapped := range codeErrors {
		if errors.Is(mapped, err) {
			return mapped
		}
	}
	return fmt.Errorf("%w: %w", ErrReplyLost, err)
}
