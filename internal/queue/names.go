package queue

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/zkrecipes/zkrecipes"
)

// family is a set of contender names whose owners wait for each other.
type family int

const (
	curatorMutex family = iota
	curatorLatch
	curatorReadWrite
	kazoo
	goZK // zk.Lock waits for every other family, or fails on it
	semaphore
)

const (
	sequenceDigits = 10
	// wornOut is where contenders stop using a directory. Its counter sticks at 2^31-1, after which suffixes
	// tie or go negative; the margin is for creates that are already on their way.
	wornOut = math.MaxInt32 - 1<<20

	markLock        = "lock-"
	markLatch       = "latch-"
	markRead        = "__READ__"
	markWrite       = "__WRIT__"
	markKazoo       = "__lock__"
	markKazooRead   = "__rlock__"
	markPermit      = "-permit."
	permitVersion   = "v1."
	protectedPrefix = "_c_"
	hexIDLength     = 32

	// ownVersion is the version digit of the UUID in our names. Curator's and kazoo's have 4.
	ownVersion = '8'
	versionAt  = 12 // among the hex digits
)

// contender is what a node's name says.
type contender struct {
	name     string
	sequence int64
	family   family
	mode     Mode
	limit    int  // of a permit; zero if its format is unknown
	ours     bool // it seems to be this library's; only a hint
}

func (s *Spec) family() family {
	switch {
	case s.Mode == Permit:
		return semaphore
	case s.Naming == zkrecipes.Kazoo:
		return kazoo
	case s.Naming == zkrecipes.CuratorLatch:
		return curatorLatch
	case s.Mode == Exclusive:
		return curatorMutex
	}
	return curatorReadWrite
}

// newName returns a name that is unique before the server adds its sequence number, so that the node can be
// found after a lost reply.
func (s *Spec) newName() string {
	var random [hexIDLength / 2]byte
	_, _ = rand.Read(random[:]) // never fails
	digits := hex.AppendEncode(nil, random[:])
	digits[versionAt] = ownVersion
	id := string(digits)
	mark := markLock
	switch family := s.family(); {
	case family == kazoo && s.Mode == Reader:
		return id + markKazooRead
	case family == kazoo:
		return id + markKazoo
	case family == curatorLatch:
		mark = markLatch
	case family == semaphore:
		mark = markPermit[1:] + permitVersion + strconv.Itoa(s.Limit) + "-" + markLock
	case s.Mode == Reader:
		mark = markRead
	case s.Mode == Writer:
		mark = markWrite
	}
	return protectedPrefix + id[:8] + "-" + id[8:12] + "-" + id[12:16] + "-" + id[16:20] + "-" + id[20:] + "-" + mark
}

// parseContender reports false for a stray child.
func parseContender(name string) (contender, bool) {
	stem := strings.TrimRight(name, "0123456789")
	digits := name[len(stem):]
	if c, ok := parseStem(stem); ok && len(digits) == sequenceDigits {
		c.name, c.ours = name, c.family != goZK && hasOwnVersion(stem)
		c.sequence, _ = strconv.ParseInt(digits, 10, 64) // ten digits always fit
		return c, true
	}
	// A counter that has wrapped came after every sound one.
	if stem, negative := strings.CutSuffix(stem, "-"); negative && len(digits) >= sequenceDigits-1 {
		c, ok := parseStem(stem)
		c.name, c.sequence = name, math.MaxInt64
		return c, ok
	}
	return contender{}, false
}

func hasOwnVersion(stem string) bool {
	at := versionAt
	if strings.HasPrefix(stem, protectedPrefix) {
		at += len(protectedPrefix) + len("--")
	}
	return len(stem) > hexIDLength && stem[at] == ownVersion
}

func parseStem(stem string) (contender, bool) {
	switch {
	case strings.HasSuffix(stem, markLock):
		if _, rules, found := strings.Cut(stem, markPermit); found {
			c := contender{family: semaphore, mode: Permit}
			if limit, known := strings.CutPrefix(rules, permitVersion); known {
				c.limit, _ = strconv.Atoi(strings.TrimSuffix(limit, "-"+markLock))
			}
			return c, true
		}
		if strings.HasPrefix(stem, protectedPrefix) && len(stem) == len(protectedPrefix)+hexIDLength+1+len(markLock) {
			return contender{family: goZK}, true
		}
		return contender{family: curatorMutex}, true
	case strings.HasSuffix(stem, markLatch):
		return contender{family: curatorLatch}, true
	case strings.HasSuffix(stem, markRead):
		return contender{family: curatorReadWrite, mode: Reader}, true
	case strings.HasSuffix(stem, markWrite):
		return contender{family: curatorReadWrite, mode: Writer}, true
	case strings.HasSuffix(stem, markKazoo):
		return contender{family: kazoo}, true
	case strings.HasSuffix(stem, markKazooRead):
		return contender{family: kazoo, mode: Reader}, true
	}
	return contender{}, false
}

// inOrder puts a writer before the reader that Curator gives the same number when it downgrades.
func inOrder(a, b contender) int {
	if a.sequence != b.sequence {
		return cmp.Compare(a.sequence, b.sequence)
	}
	return cmp.Or(cmp.Compare(a.mode, b.mode), strings.Compare(a.name, b.name))
}

// conflict returns ErrIncompatible if other plays by rules that could make two holders.
//
// Another library's contender does not see ours, wherever it stands. A semaphore's is this library's own, so
// of two that disagree the later one withdraws, and the earlier need not mind it.
func (s *Spec) conflict(other contender, ahead bool) error {
	var advice string
	switch mine := s.family(); {
	case other.family == semaphore && (!ahead || mine == semaphore && other.limit == s.Limit):
		return nil
	case other.family == semaphore && other.limit == 0:
		advice = "is a semaphore's permit in a newer format; upgrade zkrecipes"
	case other.family == semaphore && mine == semaphore:
		advice = fmt.Sprintf("uses the limit %d, not %d", other.limit, s.Limit)
	case other.family == semaphore:
		advice = "is a semaphore's permit; use lock.NewSemaphore or another path"
	case mine == semaphore && ahead:
		advice = "belongs to a lock or an election; give the semaphore a path of its own"
	case mine == semaphore, other.family == mine, other.family == goZK:
		return nil
	default:
		advice = "would not wait for ours; use " + [...]string{
			curatorMutex:     "lock.NewMutex or election.New, with WithNaming(zkrecipes.CuratorLock)",
			curatorLatch:     "WithNaming(zkrecipes.CuratorLatch)",
			curatorReadWrite: "lock.NewRWMutex, with WithNaming(zkrecipes.CuratorLock)",
			kazoo:            "WithNaming(zkrecipes.Kazoo)",
		}[other.family]
	}
	return fmt.Errorf("%w: contender %s %s", zkrecipes.ErrIncompatible, other.name, advice)
}

// strayConflict returns ErrIncompatible for a child that shows another library's semaphore, whose holders
// this one cannot count.
func (s *Spec) strayConflict(name string) error {
	if s.Mode != Permit {
		return nil
	}
	library := "Curator"
	if _, err := hex.DecodeString(name); err == nil && len(name) == hexIDLength {
		library = "kazoo"
	} else if name != "leases" && name != "locks" {
		return nil
	}
	return fmt.Errorf("%w: child %s belongs to %s's semaphore layout; use another path", zkrecipes.ErrIncompatible, name, library)
}
