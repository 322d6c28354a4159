package lock_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/lock"
)

// contender is a waiting call on a client of its own.
type contender struct {
	*call
	link *zktest.Link
}

// join returns once the contender watches both its predecessor and itself.
func (s scene) join(take recipe) contender {
	s.Helper()
	c, link := s.client()
	reads := count(link, replies(zktest.OpGetData))
	waiter := s.enqueue(take(c, dir))
	s.awaitCount(reads, 2)
	return contender{waiter, link}
}

func mutexLock(c *zkrecipes.Client, dir string) acquire { return lock.NewMutex(c, dir).Lock }
func writeLock(c *zkrecipes.Client, dir string) acquire { return lock.NewRWMutex(c, dir).Lock }
func readLock(c *zkrecipes.Client, dir string) acquire  { return lock.NewRWMutex(c, dir).RLock }

func (s scene) holdAlone(take recipe) *zkrecipes.Grant {
	s.Helper()
	c, _ := s.client()
	return s.hold(take(c, dir))
}

func isBaton(f zktest.Frame) bool { return len(f.Steps) == 7 }

func TestBatonHandsOverWithNoRequest(t *testing.T) {
	for name, line := range map[string][2]recipe{
		"mutex": {mutexLock, mutexLock}, "writers": {writeLock, writeLock}, "to a reader": {writeLock, readLock},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			first := s.holdAlone(line[0])
			second, third := s.join(line[0]), s.join(line[1])
			_, resume := third.link.Hold(anyRequest)
			s.release(first)
			held := second.granted()
			require.False(t, async.IsClosed(third.done))
			s.release(held)
			last := third.granted()
			assert.Greater(t, last.Token(), held.Token())
			assert.Len(t, s.children(dir), 1)

			resume()
			testenv.Eventually(t, "the holder to watch nothing but itself", func() bool { return len(watched(third.link)) == 1 })
			s.release(last)
			testenv.Eventually(t, "the watches to go", func() bool { return !watching(second.link) && !watching(third.link) })
		})
	}
}

func TestWaiterForABatonWatchesOnlyItsPredecessorAndItself(t *testing.T) {
	s := newScene(t)
	s.holdAlone(mutexLock)
	second, third := s.join(mutexLock), s.join(mutexLock)
	assert.ElementsMatch(t, []string{s.root + s.nodeOf(second.link, dir), s.root + s.nodeOf(third.link, dir)}, watched(third.link))
	third.abandon()
	testenv.Eventually(t, "the watches to go", func() bool { return !watching(third.link) })
}

func TestWaiterThatLeavesTheLinePassesNoBaton(t *testing.T) {
	for name, leave := range map[string]func(scene, contender){
		"it gives up": func(_ scene, c contender) { c.abandon() },
		"its session ends": func(_ scene, c contender) {
			c.link.Partition()
			c.link.Expire()
			c.abandon()
			c.link.Heal()
		},
		"it is revoked": func(s scene, c contender) {
			_, err := s.raw.Set(s.root+s.nodeOf(c.link, dir), []byte("__REVOKE__"), -1)
			require.NoError(s, err)
			c.abandon()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			holder := s.holdAlone(mutexLock)
			quitter, last := s.join(mutexLock), s.join(mutexLock)
			leave(s, quitter)
			s.awaitChildren(dir, 2)
			s.stillWaiting(last.call)
			s.release(holder)
			last.granted()
		})
	}
}

func TestPredecessorThatIsPutBackIsNoBaton(t *testing.T) {
	for name, touch := range map[string]func(scene, string){
		"as it was": func(scene, string) {},
		"with data": func(s scene, node string) {
			_, err := s.raw.Set(s.root+node, []byte("restored"), -1)
			require.NoError(s, err)
		},
		"with a child": func(s scene, node string) { s.delete(s.create(node+"/note", zk.FlagPersistent)) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			holder := s.holdAlone(mutexLock)
			quitter, last := s.join(mutexLock), s.join(mutexLock)
			node := s.nodeOf(quitter.link, dir)
			deletions := count(last.link, func(f zktest.Frame) bool {
				return f.Op == zktest.OpEvent && f.Path == s.root+node && f.Event == int32(zk.EventNodeDeleted)
			})
			_, resume := last.link.Hold(anyRequest) // so its watch stays
			quitter.abandon()
			s.awaitChildren(dir, 2)
			touch(s, s.create(node, zk.FlagPersistent))
			s.delete(node)
			s.awaitCount(deletions, 2)
			s.stillWaiting(last.call)
			resume()
			s.stillWaiting(last.call)
			s.release(holder)
			last.granted()
		})
	}
}

func TestPredecessorThatIsPutBackIsWaitedForAgain(t *testing.T) {
	s := newScene(t)
	holder := s.holdAlone(mutexLock)
	quitter, last := s.join(mutexLock), s.join(mutexLock)
	node := s.nodeOf(quitter.link, dir)
	follows := count(last.link, replies(zktest.OpAddWatch))
	_, resume := last.link.Hold(anyRequest)
	quitter.abandon()
	s.awaitChildren(dir, 2)
	s.create(node, zk.FlagPersistent)
	s.stillWaiting(last.call)

	resume()
	s.awaitCount(follows, 1)
	s.stillWaiting(last.call)
	s.delete(node)
	testenv.Eventually(t, "it to move on", func() bool { return !slices.Contains(watched(last.link), s.root+node) })
	s.delete(s.create(node, zk.FlagPersistent))
	s.stillWaiting(last.call)
	s.release(holder)
	last.granted()
}

func TestWaiterThatCleansUpItsReplacedNodePassesNoBaton(t *testing.T) {
	s := newScene(t)
	holder := s.holdAlone(mutexLock)
	replaced, last := s.join(mutexLock), s.join(mutexLock)
	node := s.nodeOf(replaced.link, dir)
	_, resume := last.link.Hold(anyRequest)
	_, err := s.raw.Multi(&zk.DeleteRequest{Path: s.root + node, Version: -1},
		&zk.CreateRequest{Path: s.root + node, Acl: zk.WorldACL(zk.PermAll)})
	require.NoError(t, err)
	testenv.Eventually(t, "the clean-up", func() bool { return !slices.Contains(s.children(dir), path.Base(node)) })
	s.stillWaiting(last.call)
	resume()
	s.release(holder)
	s.release(last.granted())
	replaced.granted()
}

func TestPredecessorsChildIsNotThePredecessor(t *testing.T) {
	s := newScene(t)
	holder := s.holdAlone(mutexLock)
	for range 70 { // in a crowd, a waiter does not ask again after one that it has seen go
		s.create(dir+"/stray", zk.FlagSequence)
	}
	byHand := s.create(dir+"/_c_01234567-89ab-8def-8123-456789abcdef-lock-", zk.FlagSequence)
	note := s.create(byHand+"/note", zk.FlagPersistent)
	last := s.join(mutexLock)
	s.delete(note)
	s.release(holder)
	s.stillWaiting(last.call)
	s.delete(byHand)
	last.granted()
}

func TestHolderThatStartedEarlyPassesNoBatonOverItsNeighbour(t *testing.T) {
	s := newScene(t)
	m, link := s.mutex()
	reads := count(link, replies(zktest.OpGetData))
	first := s.hold(m.Lock)
	passed := s.root + s.nodeOf(link, dir)
	near := s.enqueue(m.Lock)
	s.awaitCount(reads, 3)
	other := s.join(mutexLock)
	var tried atomic.Bool
	caught, _ := link.Hold(refusedWrites) // so that the second release overtakes the first one's repeat
	link.Intercept(func(_ context.Context, f *zktest.Frame) {
		if !f.FromServer && f.Path == passed && f.Write && f.Steps[0].Op == zktest.OpDelete && !tried.Swap(true) {
			f.Bytes = bytes.Replace(f.Bytes, []byte("-lock-"), []byte("-gone-"), 1)
		}
	})
	var releases sync.WaitGroup
	releases.Go(func() { assert.NoError(t, first.Release(s.ctx)) })
	second := near.granted()
	releases.Go(func() { assert.NoError(t, second.Release(s.ctx)) })
	testenv.Receive(t, caught)
	s.awaitChildren(dir, 2)
	s.stillWaiting(other.call)
	link.Drop()
	other.granted()
	releases.Wait()
}

func TestWaiterWhoseNodeWasDeletedUnseenDoesNotKeepAGrant(t *testing.T) {
	s := newScene(t)
	first := s.holdAlone(mutexLock)
	second, robbed := s.join(mutexLock), s.join(mutexLock)
	node := s.nodeOf(robbed.link, dir)
	robbed.link.Intercept(func(_ context.Context, f *zktest.Frame) {
		if f.Op == zktest.OpEvent && f.Path == s.root+node { // as a server does for a node that has become unreadable
			f.Bytes = nil
		}
	})
	s.delete(node)
	s.release(first)
	s.release(second.granted())
	if grant := robbed.granted(); s.nodeOf(robbed.link, dir) == "" { // or it happened to list, and queued again
		s.lost(grant)
	}
}

func TestReaderPassesNoBaton(t *testing.T) {
	s := newScene(t)
	writer := s.holdAlone(writeLock)
	slow, quick := s.join(readLock), s.join(readLock)
	last := s.join(writeLock)
	batons := count(quick.link, isBaton)
	s.release(writer)
	s.release(quick.granted())
	assert.Zero(t, batons.Load())
	s.stillWaiting(last.call)
	s.release(slow.granted())
	last.granted()
}

func TestCallsThatShareANodeExpectNoBaton(t *testing.T) {
	s := newScene(t)
	s.holdAlone(mutexLock)
	m, link := s.mutex()
	follows := count(link, requests(zktest.OpAddWatch))
	made, resume := link.Hold(replies(zktest.OpMulti))
	s.start(m.Lock)
	testenv.Receive(t, made)
	sharing := s.start(m.Lock)
	s.stillWaiting(s.start(m.Lock))
	between := s.root + s.nodeOf(s.join(mutexLock).link, dir)
	resume()
	testenv.Eventually(t, "the shared node to wait", func() bool { return slices.Contains(watched(link), between) })
	s.stillWaiting(sharing)
	assert.Zero(t, follows.Load())
}

func TestOtherLibrariesAreExpectedToPassNoBaton(t *testing.T) {
	s := newScene(t)
	holder := s.holdAlone(mutexLock)
	curator := s.create(dir+"/_c_01234567-89ab-4def-8123-456789abcdef-lock-", zk.FlagEphemeralSequential)
	m, link := s.mutex()
	follows := count(link, requests(zktest.OpAddWatch))
	waiter := s.enqueue(m.Lock)
	testenv.Eventually(t, "it to wait", func() bool { return slices.Contains(watched(link), s.root+curator) })
	s.release(holder)
	s.delete(curator)
	waiter.granted()
	assert.Zero(t, follows.Load())
}

// A change of data uses up the waiter's watch on itself, so it does not hear of its deletion.
func TestBatonGrantsNothingToAWaiterWithoutItsNode(t *testing.T) {
	s := newScene(t)
	first := s.holdAlone(mutexLock)
	second, robbed, last := s.join(mutexLock), s.join(mutexLock), s.join(mutexLock)
	node := s.nodeOf(robbed.link, dir)
	_, resume := robbed.link.Hold(anyRequest)
	_, err := s.raw.Set(s.root+node, nil, -1)
	require.NoError(t, err)
	s.delete(node)
	s.release(first)
	s.release(second.granted())
	held := last.granted()
	s.stillWaiting(robbed.call)
	resume()
	s.stillWaiting(robbed.call)
	s.release(held)
	robbed.granted()
}

func TestBatonWhoseReplyIsLostHandsOverOnce(t *testing.T) {
	s := newScene(t)
	first := s.holdAlone(mutexLock)
	second, third, last := s.join(mutexLock), s.join(mutexLock), s.join(mutexLock)
	s.release(first)
	held := second.granted()
	second.link.Intercept(func(_ context.Context, f *zktest.Frame) {
		if f.FromServer && isBaton(*f) {
			second.link.Drop()
		}
	})
	deletes := count(second.link, refusedWrites)
	s.release(held)
	s.awaitCount(deletes, 1) // the repeat, which finds the node gone
	held = third.granted()
	s.stillWaiting(last.call)
	s.release(held)
	s.release(last.granted())
	assert.Empty(t, s.children(dir))
}

func TestWaiterThatLosesItsConnectionInTheMiddleOfABatonKeepsItsPlace(t *testing.T) {
	for heard := range int64(3) {
		t.Run(fmt.Sprint(heard, " events heard"), func(t *testing.T) {
			s := newScene(t)
			first := s.holdAlone(mutexLock)
			second, third, last := s.join(mutexLock), s.join(mutexLock), s.join(mutexLock)
			_, send := third.link.Hold(anyRequest) // so its watch stays
			var events atomic.Int64
			caught, resume := third.link.Hold(func(f zktest.Frame) bool {
				return f.Op == zktest.OpEvent && f.Event != int32(zk.EventNodeDataChanged) && events.Add(1) == heard+1
			})
			s.release(first)
			s.release(second.granted())
			testenv.Receive(t, caught)
			third.link.Drop()
			send()
			resume()
			held := third.granted()
			s.stillWaiting(last.call)
			s.release(held)
			s.release(last.granted())
			assert.Empty(t, s.children(dir))
		})
	}
}

func TestReleaseWhoseBatonsWouldNotFitARequestSucceeds(t *testing.T) {
	s := newScene(t)
	longPaths := func(c *zkrecipes.Client, dir string) acquire {
		paths := []string{dir}
		for i := range 100 {
			paths = append(paths, fmt.Sprint("/long/", i, strings.Repeat("x", 3900)))
		}
		return allOf(c, paths...)
	}
	first := s.holdAlone(longPaths)
	c, _ := s.client()
	second := s.enqueue(longPaths(c, dir))
	s.stillWaiting(second)
	s.release(first)
	s.release(second.granted())
	assert.Empty(t, s.children(dir))
}

func TestServerWithoutPersistentWatchesStillHandsOver(t *testing.T) {
	t.Parallel()
	server := zktest.Start(t, zktest.WithJVMFlags("-Dzookeeper.watchManagerName=org.apache.zookeeper.server.watch.WatchManagerOptimized"))
	s := scene{server: server, root: "/app", raw: testenv.RawTo(t, server.Address(0), new(net.Dialer).DialContext)}.in(t)
	first := s.holdAlone(mutexLock)
	second, third := s.join(mutexLock), s.join(mutexLock)
	s.release(first)
	held := second.granted()
	s.stillWaiting(third.call)
	s.release(held)
	third.granted()

	const large = 17
	c, _ := s.client()
	permits := lock.NewSemaphore(c, "/permits", large)
	for range large {
		s.hold(permits.Acquire)
	}
	_, err := permits.Acquire(s.ctx)
	require.ErrorContains(t, err, "the server has no persistent watches")
}
