package wire

import (
	"bytes"
	"encoding/binary"
	"fmt"
)

// A server answers a session's requests in order, so the lease's own would wait behind any flood of others. The
// window bounds what can be ahead of them; the rest is held here, where they can pass it.
const (
	windowRequests = 256
	windowBytes    = 1 << 20
)

// order is whether a request keeps its place behind those that are held.
type order int

const (
	inTurn order = iota
	urgent
)

type heldCall struct {
	call
	frame []byte
}

// enqueue frames a request. If it returns an error, neither of the call's functions will run.
func (c *Conn) enqueue(order order, op int32, body func(*encoder), call call) error {
	if report := c.session.ensemble.Timing; report != nil {
		call = call.timed(op, report)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return ErrNotSent
	}
	// Numbering per session keeps a server from matching an old connection's commit to a new request.
	call.xid, call.op = int32(c.session.requests.Add(1)%(1<<31-1))+1, op
	start := len(c.out.buf)
	c.out.int32(0)
	c.out.int32(call.xid)
	c.out.int32(op)
	body(&c.out)
	call.size = len(c.out.buf) - start - lengthSize
	if err := c.checkSize(call.size); err != nil {
		c.out.buf = c.out.buf[:start]
		return err
	}
	binary.BigEndian.PutUint32(c.out.buf[start:], uint32(call.size))
	if order == inTurn && (len(c.held) > 0 || !c.hasRoom(call.size)) {
		c.held = append(c.held, heldCall{call, bytes.Clone(c.out.buf[start:])})
		c.out.buf = c.out.buf[:start]
		return nil
	}
	c.markSent(call)
	return nil
}

func (c *Conn) hasRoom(size int) bool {
	return len(c.pending) == 0 || len(c.pending) < windowRequests && c.pendingBytes+size <= windowBytes
}

func (c *Conn) markSent(call call) {
	c.pending, c.pendingBytes = append(c.pending, call), c.pendingBytes+call.size
	c.filled.Signal()
}

// takeAnswered returns the call that a reply is for, and lets held ones into the room that it leaves.
func (c *Conn) takeAnswered(xid int32) (answered call, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pending) == 0 || c.pending[0].xid != xid {
		return call{}, false
	}
	answered, c.pending[0] = c.pending[0], call{}
	c.pending, c.pendingBytes, c.largest = c.pending[1:], c.pendingBytes-answered.size, max(c.largest, answered.size)
	for len(c.held) > 0 && c.hasRoom(c.held[0].size) {
		c.out.buf = append(c.out.buf, c.held[0].frame...)
		c.markSent(c.held[0].call)
		c.held[0] = heldCall{}
		c.held = c.held[1:]
	}
	return answered, true
}

// CheckSize refuses a request that the server would answer by dropping the connection.
func CheckSize(size int) error {
	if size > MaxRequest {
		return fmt.Errorf("%w: the request is %d bytes, and ZooKeeper takes %d", ErrTooLarge, size, MaxRequest)
	}
	return nil
}

// enqueueFrame sends a frame whose reply is not matched by xid: the handshake or a ping.
func (c *Conn) enqueueFrame(frame []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.buf = append(c.out.buf, frame...)
	c.filled.Signal()
}

// writeLoop is the only writer, so that a full socket never holds up a caller.
func (c *Conn) writeLoop() {
	var sending []byte
	for {
		c.mu.Lock()
		for len(c.out.buf) == 0 && c.ctx.Err() == nil {
			c.filled.Wait()
		}
		sending, c.out.buf = c.out.buf, sending[:0]
		c.mu.Unlock()
		if c.ctx.Err() != nil {
			return
		}
		if _, err := c.stream.Write(sending); err != nil {
			c.Drop(err)
			return
		}
		if cap(sending) > keptBuffer {
			sending = nil
		}
	}
}
