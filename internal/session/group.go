package session

import (
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

const (
	// groupsInFlight is two, so that a write which just misses one group does not wait out its round trip.
	groupsInFlight = 2
	// yields is enough for a woken goroutine to hand on to a few others, and bounds the cost when none writes again.
	yields        = 8
	maxGroupBytes = 128 << 10
)

// Share is a write that may share its transaction with other goroutines' writes. Sharing adds no wait:
// a group is whatever has gathered while earlier ones were in flight.
type Share struct {
	Ops   []Op     // sent as they are, like Write's
	Turns int      // how many tokens it needs, at most MaxTurns
	List  []string // directories to list right behind the transaction
}

// Shared is the outcome of a Share. A refusal is always about the share's own operations, but another
// member of its group may have caused it: confirm it alone before reporting it.
type Shared struct {
	wire.Txn
	// FirstTurn is set with wire.ErrReplyLost too, for the tokens of a write that turns out to have landed.
	FirstTurn int
	Listings  []*async.Future[[]string] // one for each of List; read-only
}

type member struct {
	Share
	sent    []wire.Op
	size    int
	outcome *async.Future[Shared]
}

type group struct {
	mu      sync.Mutex
	waiting []*member
	senders int
	lone    bool // a write that found nothing in flight is on its way, in place of one sender
}

// Share queues a write for the next group commit.
func (c *Conn) Share(share Share) *async.Future[Shared] {
	m := &member{Share: share, sent: make([]wire.Op, len(share.Ops)), outcome: async.NewFuture[Shared]()}
	for i, op := range share.Ops {
		m.sent[i] = c.onWire(op)
		m.size += m.sent[i].Size()
	}
	g := &c.group
	g.mu.Lock()
	if g.senders == 0 && !g.lone {
		g.lone = true
		g.mu.Unlock()
		c.sendLone(m)
		return m.outcome
	}
	defer g.mu.Unlock()
	g.waiting = append(g.waiting, m)
	c.addSender()
	return m.outcome
}

// sendLone needs no goroutine, and wakes the writer only once its listings are in too.
func (c *Conn) sendLone(m *member) {
	f := c.sendGroup([]*member{m})
	finish := func() {
		c.group.mu.Lock()
		c.group.lone = false
		c.addSender()
		c.group.mu.Unlock()
		f.await()
	}
	f.reply.Then(func() {
		if _, err := f.reply.Result(); err != nil || len(m.List) == 0 {
			finish()
		} else {
			f.listings[m.List[len(m.List)-1]].Then(finish)
		}
	})
}

// addSender starts one more, if there is work and room for it. The group must be locked.
func (c *Conn) addSender() {
	g := &c.group
	if len(g.waiting) == 0 || g.senders == groupsInFlight || g.lone && g.senders == groupsInFlight-1 {
		return
	}
	if c.session.client.Go(c.sendGroups) {
		g.senders++
		return
	}
	for _, m := range g.waiting {
		m.outcome.Fail(ErrClosed)
	}
	g.waiting = nil
}

// take returns the next group. If there is none, the calling sender is no longer counted.
func (g *group) take() []*member {
	g.mu.Lock()
	defer g.mu.Unlock()
	n, turns, size := 0, 0, 0
	for _, m := range g.waiting {
		turns, size = turns+m.Turns, size+m.size
		if n > 0 && (turns > MaxTurns || size > maxGroupBytes) {
			break
		}
		n++
	}
	if n == 0 {
		g.senders--
	}
	members := g.waiting[:n:n]
	if g.waiting = g.waiting[n:]; len(g.waiting) == 0 {
		g.waiting = nil
	}
	return members
}

// gather lets the goroutines that a group has just woken run first, since they often write again at once.
func (g *group) gather(served int) {
	target := g.length() + served
	for i := 0; i < yields && target > 1 && g.length() < target; i++ {
		runtime.Gosched()
	}
}

func (g *group) length() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return len(g.waiting)
}

// sendGroups needs no context: every reply comes, or fails with the connection.
func (c *Conn) sendGroups() {
	for members := c.group.take(); len(members) > 0; members = c.group.take() {
		served := len(members)
		members = c.sendGroup(members).await()
		if len(members) > 0 {
			members = c.sendGroup(members).await()
		}
		// After two refusals, finding the culprits one round trip at a time would cost more than it saves.
		alone := make([]flight, len(members))
		for i := range members {
			alone[i] = c.sendGroup(members[i : i+1])
		}
		for _, f := range alone {
			f.await()
		}
		c.group.gather(served)
	}
}

type flight struct {
	members  []*member
	reply    *async.Future[wire.Txn]
	listings map[string]*async.Future[[]string]
}

func (c *Conn) sendGroup(members []*member) flight {
	ops := members[0].sent
	if len(members) > 1 {
		ops = make([]wire.Op, 0, 2*len(members))
		for _, m := range members {
			ops = append(ops, m.sent...)
		}
	}
	f := flight{members: members, reply: c.multi(ops), listings: make(map[string]*async.Future[[]string])}
	if f.reply.Ready() {
		if _, err := f.reply.Result(); err != nil { // too large to send, say: nobody will read the listings
			return f
		}
	}
	for _, m := range members {
		for _, dir := range m.List {
			if f.listings[dir] == nil {
				f.listings[dir] = c.Children(dir)
			}
		}
	}
	return f
}

// await resolves the members, except those that were refused along with another: it returns them.
func (f flight) await() []*member {
	txn, err := f.reply.Result()
	if refusal := wire.RefusalOf(err); refusal != nil {
		index := refusal.Index
		for i, m := range f.members {
			if index < len(m.sent) {
				m.outcome.Fail(&wire.RefusalError{Index: index, Err: refusal.Err})
				return slices.Delete(f.members, i, i+1)
			}
			index -= len(m.sent)
		}
	}
	if len(f.members) > 1 && errors.Is(err, wire.ErrTooLarge) { // the servers' limit is below maxGroupBytes
		return f.members
	}
	turn := 0
	for _, m := range f.members {
		outcome := Shared{FirstTurn: turn}
		turn += m.Turns
		if err == nil {
			outcome.Zxid, outcome.Results, txn.Results = txn.Zxid, txn.Results[:len(m.sent)], txn.Results[len(m.sent):]
			for _, dir := range m.List {
				outcome.Listings = append(outcome.Listings, f.listings[dir])
			}
		}
		m.outcome.Resolve(outcome, err)
	}
	return nil
}
