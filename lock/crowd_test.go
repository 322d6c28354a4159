package lock_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/lock"
)

// drain releases holders at random, and cancels some waiters on the way. Each release must admit the first
// waiter and no other.
func (s scene) drain(held []*zkrecipes.Grant, waiters []*call) {
	s.Helper()
	random := rand.New(rand.NewPCG(1, uint64(len(held))))
	for len(waiters) > 0 {
		if i := random.IntN(len(waiters)); len(waiters) > 1 && random.IntN(3) == 0 {
			waiters[i].abandon()
			waiters = slices.Delete(waiters, i, i+1)
		}
		s.awaitChildren(dir, len(held)+len(waiters))
		for i, waiter := range waiters {
			require.False(s, async.IsClosed(waiter.done), "waiter %d of %d did not wait", i, len(waiters))
		}
		i := random.IntN(len(held))
		s.release(held[i])
		next := waiters[0].granted()
		require.Greater(s, next.Token(), held[i].Token())
		held[i], waiters = next, waiters[1:]
	}
	s.release(held...)
	assert.Empty(s, s.children(dir))
}

func TestCrowdedQueueKeepsItsOrderThroughCancellations(t *testing.T) {
	for name, take := range map[string]func(*zkrecipes.Client) acquire{
		"mutex":     func(c *zkrecipes.Client) acquire { return lock.NewMutex(c, dir).Lock },
		"writers":   func(c *zkrecipes.Client) acquire { return lock.NewRWMutex(c, dir).Lock },
		"semaphore": func(c *zkrecipes.Client) acquire { return lock.NewSemaphore(c, dir, 1).Acquire },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			var takes []acquire
			for range 4 {
				c, _ := s.client()
				takes = append(takes, take(c))
			}
			grant := s.hold(takes[0])
			var waiters []*call
			for i := range 140 {
				waiters = append(waiters, s.enqueue(takes[i%len(takes)]))
			}
			// More than a waiter remembers of the line go from right in front of it.
			for _, waiter := range slices.Backward(waiters[50:90]) {
				waiter.abandon()
			}
			s.drain([]*zkrecipes.Grant{grant}, slices.Delete(waiters, 50, 90))
		})
	}
}

func TestHolderIsNotOvertakenWhenTheCrowdBehindItGoes(t *testing.T) {
	s := newScene(t)
	m, _ := s.mutex()
	grant := s.hold(m.Lock)
	var waiters []*call
	for range 70 {
		waiters = append(waiters, s.enqueue(m.Lock))
	}
	last := s.enqueue(m.Lock)
	for _, waiter := range waiters {
		waiter.abandon()
	}
	s.awaitChildren(dir, 2)
	s.stillWaiting(last)
	s.release(grant)
	last.granted()
}

func TestWaiterInACrowdStillWaitsForItsOwnClientsHolder(t *testing.T) {
	s := newScene(t)
	var crowd []string
	for range 70 {
		crowd = append(crowd, s.create(dir+"/"+foreign["mutex"].stem, zk.FlagEphemeralSequential))
	}
	m, link := s.mutex()
	watches := count(link, replies(zktest.OpGetData))
	first, second := s.enqueue(m.Lock), s.enqueue(m.Lock)
	s.awaitCount(watches, 4) // each on its predecessor and on itself
	probes := count(link, replies(zktest.OpMultiRead))
	for _, node := range crowd {
		s.delete(node)
	}
	grant := first.granted()
	s.awaitCount(probes, 1) // knowing that its neighbour holds, it has no need to list the line
	s.stillWaiting(second)
	s.release(grant)
	second.granted()
}

func TestWaiterInACrowdIsNotGrantedWithoutItsNode(t *testing.T) {
	s := newScene(t)
	for range 70 {
		s.create(dir+"/stray", zk.FlagEphemeralSequential)
	}
	ahead := []string{ // two, so that it is never next in line, and watches nothing of its own
		s.create(dir+"/"+foreign["mutex"].stem, zk.FlagEphemeralSequential),
		s.create(dir+"/"+foreign["mutex"].stem, zk.FlagEphemeralSequential),
	}
	m, link := s.mutex()
	listed, resume := link.Hold(replies(zktest.OpGetChildren))
	waiter := s.start(m.Lock)
	testenv.Receive(t, listed)
	for _, node := range append(ahead, s.nodeOf(link, dir)) {
		s.delete(node)
	}
	resume()
	grant := waiter.granted()
	assert.NotEmpty(t, s.nodeOf(link, dir))
	s.release(grant)
}

func TestReleaseAmongFiftyWaitersWakesOne(t *testing.T) {
	s := newScene(t)
	holder, holderLink := s.mutex()
	grant := s.hold(holder.Lock)
	released := s.root + s.nodeOf(holderLink, dir)
	var waiters []*call
	var clients []*zkrecipes.Client
	var deletions, others []*atomic.Int64
	for range 50 {
		c, link := s.client()
		clients = append(clients, c)
		watches := count(link, replies(zktest.OpGetData))
		isDeletion := func(f zktest.Frame) bool { return f.Path == released && f.Event == int32(zk.EventNodeDeleted) }
		deletions = append(deletions, count(link, isDeletion))
		others = append(others, count(link, func(f zktest.Frame) bool { return f.Op == zktest.OpEvent && !isDeletion(f) }))
		waiters = append(waiters, s.enqueue(lock.NewMutex(c, dir).Lock))
		s.awaitCount(watches, 1)
	}
	s.release(grant)
	waiters[0].granted()
	s.awaitCount(others[1], 1) // the new holder's hint to its successor

	for i, c := range clients {
		require.NoError(t, c.Sync(s.ctx)) // its reply follows any event
		assert.Equal(t, i == 0, deletions[i].Load() == 1, "waiter %d", i)
		if i > 1 {
			assert.Zero(t, others[i].Load(), "waiter %d", i)
		}
	}
	s.stillWaiting(waiters[1:]...)
}

func TestUncontendedLockAndReleaseTakeTwoRoundTrips(t *testing.T) {
	s := newScene(t)
	s.create(dir, zk.FlagPersistent)
	m, link := s.mutex()
	var mu sync.Mutex
	var sent []zktest.Op
	listed := make(chan struct{})
	link.Intercept(func(ctx context.Context, f *zktest.Frame) {
		switch {
		case f.Op == zktest.OpGetData || f.Op == zktest.OpRemoveWatches:
			// A slow machine makes the hold long enough to be watched, in the background.
		case f.FromServer: // no reply is given until the listing has been sent, so it costs no trip of its own
			_ = async.Await(ctx, listed)
		default:
			mu.Lock()
			defer mu.Unlock()
			if sent = append(sent, f.Op); len(sent) == 2 {
				close(listed)
			}
		}
	})
	s.release(s.hold(m.Lock))
	mu.Lock()
	defer mu.Unlock()
	assert.Equal(t, []zktest.Op{zktest.OpMulti, zktest.OpGetChildren, zktest.OpMulti}, sent)
}

func TestHandOverToTheNextInLineNeedsNoRequest(t *testing.T) {
	s := newScene(t)
	a, _ := s.mutex()
	b, link := s.mutex()
	grant := s.hold(a.Lock)
	watches := count(link, replies(zktest.OpGetData))
	waiter := s.enqueue(b.Lock)
	s.awaitCount(watches, 2)
	link.Hold(anyRequest)
	s.release(grant)
	waiter.granted()
}

func TestTimedOutWaitsLeaveNoWatch(t *testing.T) {
	for name, limit := range map[string]int{"on predecessors": 2, "on the directory": 17} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			owner, _ := s.client()
			for range limit {
				s.hold(lock.NewSemaphore(owner, dir, limit).Acquire)
			}
			c, link := s.client()
			for i := range 200 {
				ctx, cancel := context.WithTimeout(s.ctx, time.Duration(i%20)*200*time.Microsecond)
				_, err := lock.NewSemaphore(c, dir, limit).Acquire(ctx)
				cancel()
				require.ErrorIs(t, err, context.DeadlineExceeded)
			}
			waiter := s.start(lock.NewSemaphore(c, dir, limit).Acquire)
			testenv.Eventually(t, "the server to show a watch", func() bool { return watching(link) })
			waiter.abandon()
			testenv.Eventually(t, "the watches to go", func() bool { return len(s.children(dir)) == limit && !watching(link) })
		})
	}
}

// watched lists the paths that the server watches for the session on link.
func watched(link *zktest.Link) (paths []string) {
	var path string
	for line := range strings.SplitSeq(testenv.Server().Command(0, "wchp"), "\n") {
		if strings.HasPrefix(line, "/") {
			path = line
		} else if line == fmt.Sprintf("\t%#x", uint64(link.SessionID())) {
			paths = append(paths, path)
		}
	}
	return paths
}

func watching(link *zktest.Link) bool { return len(watched(link)) > 0 }
