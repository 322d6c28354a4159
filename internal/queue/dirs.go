package queue

import "sync"

const (
	dirsPerGeneration = 128
	// hotUses is how often a directory is used, while remembered, before it is worth leaving in place.
	hotUses = 3
	// mostLean keeps a few exceptions from turning the guess about all unknown directories.
	mostLean = 4
	// wrongGuess is what one costs, in the reads that would have prevented it: it gets a whole group refused.
	wrongGuess = 16
	mostDoubt  = 4 * wrongGuess
)

// dirs remembers the directories used lately, to guess whether a create must make its directory too.
// A wrong guess costs round trips and nothing else.
type dirs struct {
	mu            sync.Mutex
	recent, older map[string]*dirMemo
	lean          int // above zero if unknown directories have mostly been missing lately
	doubt         int // rises with wrong guesses, and falls with right ones
}

type dirMemo struct {
	exists bool
	uses   int
	// sharedUntil is the use up to which calls count as taking turns on shared nodes here.
	sharedUntil int
	// front is this session's latest contender to hold the directory alone. All that came before it are gone.
	front string
}

// guess is whether a directory is missing.
type guess struct {
	missing  bool
	uses     int  // of the directory, with this one; 1 if it was unknown
	unproven bool // it was unknown, or this session had removed it
	doubtful bool // such guesses have often been wrong lately, so look first
}

// use notes that a node is about to be created in dir.
func (d *dirs) use(dir string) (*dirMemo, guess) {
	d.mu.Lock()
	defer d.mu.Unlock()
	memo := d.recent[dir]
	if memo == nil {
		if memo = d.older[dir]; memo == nil {
			memo = &dirMemo{exists: d.lean <= 0}
		}
		if d.recent == nil || len(d.recent) == dirsPerGeneration {
			d.older, d.recent = d.recent, make(map[string]*dirMemo)
		}
		d.recent[dir] = memo
	}
	memo.uses++
	g := guess{missing: !memo.exists, uses: memo.uses}
	g.unproven = g.uses == 1 || g.missing
	g.doubtful = g.unproven && d.doubt > wrongGuess
	memo.exists = true
	return memo, g
}

// learn compares a guess with what was found.
func (d *dirs) learn(g guess, wasMissing bool) {
	if !g.unproven {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if g.missing == wasMissing {
		d.doubt = max(d.doubt-1, 0)
	} else {
		d.doubt = min(d.doubt+wrongGuess, mostDoubt)
	}
	if g.uses == 1 && wasMissing {
		d.lean = min(d.lean+1, mostLean)
	} else if g.uses == 1 {
		d.lean = max(d.lean-1, -mostLean)
	}
}

// retire reports whether a directory that a ticket made should go with the ticket, and expects it to. A later
// ticket of the session is probably still in it, which would get the removal and its whole group refused.
func (d *dirs) retire(memo *dirMemo, made guess) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	memo.exists = memo.uses >= hotUses || memo.uses > made.uses
	return !memo.exists
}

// kept undoes retire's expectation.
func (d *dirs) kept(memo *dirMemo) {
	d.mu.Lock()
	defer d.mu.Unlock()
	memo.exists = true
}

// sharing notes how many turns a new node has, and reports whether one of the last few had several.
func (d *dirs) sharing(memo *dirMemo, turns int) bool {
	const lastFew = 16
	d.mu.Lock()
	defer d.mu.Unlock()
	if turns > 1 {
		memo.sharedUntil = memo.uses + lastFew
	}
	return memo.uses < memo.sharedUntil
}

func (d *dirs) front(memo *dirMemo) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return memo.front
}

func (d *dirs) setFront(memo *dirMemo, name string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	memo.front = name
}
