package session

import (
	"time"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

// sweepDelay is how long a watch that was stopped lazily may stay at the server.
const sweepDelay = 250 * time.Millisecond

// StopLazily is Stop for a path with no more events to come. Nothing is reported once it returns, but the server is
// told a little later, of many watches at once, which costs it far less than one at a time.
func (w *Watch) StopLazily() {
	c, ws := w.conn, &w.conn.watches
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.notify = func(wire.Event) {}
	if len(ws.spent) > 0 || c.session.client.Go(c.sweep) {
		ws.spent = append(ws.spent, w)
	}
}

func (c *Conn) sweep() {
	_ = async.Sleep(c.link.Context(), sweepDelay)
	c.watches.mu.Lock()
	defer c.watches.mu.Unlock()
	for _, w := range c.watches.spent {
		w.leave()
	}
	c.watches.spent = nil
}
