package queue

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

const (
	// remembered bounds what a waiter keeps of the line, so that memory does not grow with its square.
	remembered = 32
	// crowded is the size from which asking after a few nodes is cheaper than listing them all.
	crowded = 64
)

// place is one node in one queue, with what is known of the line ahead of it. That line only ever shrinks,
// so old knowledge errs on the side of waiting.
type place struct {
	Spec
	memo    *dirMemo
	guess   guess
	prefix  string // the node's name before its sequence number
	self    contender
	node    string // its path, or empty if it is not known to exist
	madeDir bool
	sharing bool // the session's calls here have lately shared nodes
	waited  bool
	passed  <-chan struct{} // if it started early: closes when the node that it passed is gone

	listing *async.Future[[]string] // sent behind the create, and not yet read
	stale   bool                    // the line must be read again before it is acted on
	ahead   []contender             // the nearest of those that it waits for, in order
	further int                     // how many more there were
	crowded bool
	// A Curator writer that downgrades leaves a new reader in its place, which only a listing shows.
	mustList bool
}

// excess is how many must go before the place is next in line.
func (p *place) excess() int      { return len(p.ahead) + p.further - p.room() }
func (p *place) clear() bool      { return p.excess() < 0 }
func (p *place) nextInLine() bool { return p.excess() == 0 }

// blockers are the contenders of which one must go before the place can be clear.
func (p *place) blockers() []contender { return p.ahead[max(len(p.ahead)-p.room(), 0):] }

func (p *place) forget(name string) {
	p.ahead = slices.DeleteFunc(p.ahead, func(c contender) bool { return c.name == name })
}

// reachFront records that nothing ahead can hold again.
func (p *place) reachFront() { p.ahead, p.further, p.mustList, p.stale = nil, 0, false, false }

// created records the node that the server made.
func (p *place) created(name string) {
	p.node = zpath.Join(p.Dir, name)
	p.self, _ = parseContender(zpath.Name(p.node))
	p.stale = !p.madeDir // a directory made in the same transaction has nobody ahead
}

// refresh reads the line. It returns errNodeGone if the place's own node is not in it.
func (p *place) refresh(ctx context.Context, conn *session.Conn, front string) error {
	if i := slices.IndexFunc(p.ahead, func(c contender) bool { return c.name == front }); i >= 0 {
		p.ahead, p.further = p.ahead[i:], 0
	}
	if p.crowded && p.further == 0 && !p.mustList {
		return p.probe(ctx, conn)
	}
	listing := p.listing
	if p.listing = nil; listing == nil {
		listing = conn.Children(p.Dir)
	}
	names, err := listing.Wait(ctx)
	if errors.Is(err, zkrecipes.ErrNoNode) {
		return errNodeGone
	}
	if err != nil {
		return err
	}
	return p.readListing(names)
}

func (p *place) readListing(names []string) error {
	if !slices.Contains(names, p.self.name) {
		return errNodeGone
	}
	ahead, count := make([]contender, 0, min(len(names)-1, remembered)), 0
	for _, name := range names {
		if name == p.self.name {
			continue
		}
		other, ok := parseContender(name)
		if !ok {
			if err := p.strayConflict(name); err != nil {
				return err
			}
			continue
		}
		isAhead := other.sequence <= p.self.sequence
		if err := p.conflict(other, isAhead); err != nil {
			return err
		}
		if isAhead && (p.Mode != Reader || other.mode != Reader) {
			ahead, count = keepNearest(ahead, other), count+1
		}
	}
	p.ahead, p.further, p.mustList = ahead, count-len(ahead), false
	for i, other := range p.ahead {
		p.ahead[i].name = strings.Clone(other.name) // lets go of the listing
		p.mustList = p.mustList || other.mode == Writer
	}
	p.crowded, p.stale = len(names) >= crowded, false
	return nil
}

// keepNearest adds other to a line in order, and drops the first once there are more than are remembered.
func keepNearest(line []contender, other contender) []contender {
	if len(line) == remembered {
		if inOrder(other, line[0]) < 0 {
			return line
		}
		line = slices.Delete(line, 0, 1)
	}
	at, _ := slices.BinarySearchFunc(line, other, inOrder)
	return slices.Insert(line, at, other)
}

// probe asks which of the contenders ahead are left, all of them being known.
func (p *place) probe(ctx context.Context, conn *session.Conn) error {
	// Listing an ephemeral node shows whether it exists without fetching its data.
	reads := make([]wire.Read, 0, len(p.ahead)+1)
	for _, other := range p.ahead {
		reads = append(reads, wire.Read{Path: zpath.Join(p.Dir, other.name), Children: true})
	}
	results, err := conn.MultiRead(append(reads, wire.Read{Path: p.node, Children: true})).Wait(ctx)
	if err != nil {
		return err
	}
	gone := func(i int) bool { return errors.Is(results[i].Err, zkrecipes.ErrNoNode) }
	if gone(len(p.ahead)) {
		return errNodeGone
	}
	left := p.ahead[:0]
	for i, other := range p.ahead {
		if !gone(i) {
			left = append(left, other)
		}
	}
	p.ahead, p.stale = left, false
	return nil
}
