package wire

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	// MaxRequest is the server's default jute.maxbuffer. It drops a connection that sends more.
	MaxRequest = 0xfffff
	maxReply   = 256 << 20

	lengthSize      = 4
	replyHeaderSize = 16
	// keptBuffer bounds what a connection holds on to between large frames.
	keptBuffer = 64 << 10

	xidEvent = -1
	xidPing  = -2
)

// Event says that a watched node changed.
type Event struct {
	Type zk.EventType
	Path string
}

// Conn is one authenticated connection of a session. Requests are answered in the order sent, and
// sending never blocks.
type Conn struct {
	// Server is the host as written in the connect string.
	Server string
	// Dialed is a moment before the server heard of this connection.
	Dialed time.Time
	// Timeout is the session timeout that the server granted.
	Timeout time.Duration
	// SessionID is the EphemeralOwner of the nodes made on this connection.
	SessionID int64

	session *Session
	socket  net.Conn
	stream  net.Conn // the socket, through TLS if that is in use
	ctx     context.Context
	cancel  context.CancelCauseFunc
	heard   atomic.Int64 // nanoseconds from Dialed to the last byte received
	onEvent atomic.Pointer[func(Event)]

	// The handshake sets these.
	certificateAsked bool
	identities       int // the most bytes that the server may put in place of an "auth" ACL entry

	// Only zk's receiving goroutine uses these.
	in    *bufio.Reader
	frame []byte
	forZK []byte

	mu           sync.Mutex
	out          encoder
	pending      []call
	pendingBytes int
	held         []heldCall
	largest      int // of the requests that were answered
	filled       sync.Cond
}

// call is a request that awaits its reply.
type call struct {
	xid    int32
	op     int32
	size   int
	answer func(reply)
	fail   func(error)
}

type reply struct {
	zxid int64
	code int32
	body []byte // valid until answer returns
}

func newConn(s *Session, server string, dialed time.Time, socket net.Conn) *Conn {
	c := &Conn{Server: server, Dialed: dialed, session: s, socket: socket}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.filled.L = &c.mu
	c.stream = listener{socket, c}
	if s.ensemble.TLS != nil {
		c.encrypt(s.ensemble)
	}
	c.in = bufio.NewReaderSize(c.stream, 16<<10)
	c.noteHeard()
	return c
}

// listener notes when bytes arrive, so that a long reply on a slow link does not pass for silence.
type listener struct {
	net.Conn
	owner *Conn
}

func (l listener) Read(p []byte) (int, error) {
	n, err := l.Conn.Read(p)
	if n > 0 {
		l.owner.noteHeard()
	}
	return n, err
}

func (c *Conn) noteHeard() { c.heard.Store(int64(time.Since(c.Dialed))) }

// Heard is when the server last sent anything.
func (c *Conn) Heard() time.Time { return c.Dialed.Add(time.Duration(c.heard.Load())) }

// OnEvent names the receiver of watch events. It runs on the connection's goroutine, in order with the
// replies, and must not block.
func (c *Conn) OnEvent(receive func(Event)) { c.onEvent.Store(&receive) }

// Context ends when the connection does. Its cause wraps ErrReplyLost.
func (c *Conn) Context() context.Context { return c.ctx }

// Drop closes the connection and fails what awaits a reply. The session moves to another server.
func (c *Conn) Drop(why error) {
	c.mu.Lock()
	if c.ctx.Err() != nil {
		c.mu.Unlock()
		return
	}
	// why is flattened: to callers every lost connection is passing trouble and nothing else.
	c.cancel(fmt.Errorf("%w: %s: %s", ErrReplyLost, c.Server, why.Error()))
	pending, held, taken := c.pending, c.held, max(c.largest, surelyFits)
	c.pending, c.held = nil, nil
	c.filled.Signal()
	c.mu.Unlock()

	_ = c.socket.Close()
	suspect := 0
	for _, call := range pending {
		suspect = max(suspect, call.size)
		call.fail(context.Cause(c.ctx))
	}
	for _, call := range held {
		call.fail(ErrNotSent)
	}
	if suspect > taken {
		c.measure(suspect)
	}
}

func (c *Conn) readLength() (int, error) {
	prefix, err := c.in.Peek(lengthSize)
	if err != nil {
		return 0, err
	}
	size := int(binary.BigEndian.Uint32(prefix) & (1<<31 - 1))
	_, err = c.in.Discard(lengthSize)
	return size, err
}

// read returns the next size bytes, which are valid until it is called again.
func (c *Conn) read(size int) ([]byte, error) {
	frame := c.frame
	if size > cap(frame) {
		// With room to spare, since each listing of a growing queue is a little longer than the last.
		if frame = slices.Grow(frame, size); size <= keptBuffer {
			c.frame = frame
		}
	}
	_, err := io.ReadFull(c.in, frame[:size])
	return frame[:size], err
}

// receive reads one frame and hands it to whoever awaits it.
func (c *Conn) receive() error {
	size, err := c.readLength()
	if err != nil {
		return err
	}
	skipped := 0
	if size > maxReply {
		size, skipped = replyHeaderSize, size-replyHeaderSize
	}
	frame, err := c.read(size)
	if err != nil {
		return err
	}
	d := decoder{buf: frame}
	xid, r := d.int32(), reply{zxid: d.int64(), code: d.int32(), body: d.buf}
	if d.short {
		return errMalformed
	}
	if skipped > 0 {
		if _, err := c.in.Discard(skipped); err != nil {
			return err
		}
		r.code = codeReplyTooLarge
	}
	switch xid {
	case xidEvent:
		return c.receiveEvent(&d)
	case xidPing:
		return nil
	default:
		return c.receiveReply(xid, r)
	}
}

func (c *Conn) receiveEvent(d *decoder) error {
	kind, _, path := d.int32(), d.int32(), d.string()
	if d.short || !strings.HasPrefix(path, "/") {
		return errMalformed
	}
	if receive := c.onEvent.Load(); receive != nil {
		(*receive)(Event{Type: zk.EventType(kind), Path: path})
	}
	return nil
}

func (c *Conn) receiveReply(xid int32, r reply) error {
	next, ok := c.takeAnswered(xid)
	if !ok {
		return fmt.Errorf("%w: unexpected xid %d", errMalformed, xid)
	}
	if r.zxid > c.session.lastZxid.Load() {
		c.session.lastZxid.Store(r.zxid)
	}
	if next.op == opAddWatch && r.code == codeMarshalling {
		r.code = codeNoTreeWatch
	}
	c.checkCode(r.code)
	next.answer(r)
	return nil
}

func (c *Conn) checkCode(code int32) {
	if spoilsConnection(code) {
		c.Drop(codeError(code))
	}
}
