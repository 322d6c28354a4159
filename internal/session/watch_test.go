package session_test

import (
	"context"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

type events []wire.Event

type subscriber struct {
	mu   sync.Mutex
	seen events
}

func (s *subscriber) notify(event wire.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.seen = append(s.seen, event)
}

// take returns the events since it was last called. Those of a write arrive before the write's reply.
func (s *subscriber) take() (seen events) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, s.seen = s.seen, nil
	return seen
}

func created(path string) wire.Event { return wire.Event{Type: zk.EventNodeCreated, Path: path} }
func changed(path string) wire.Event { return wire.Event{Type: zk.EventNodeDataChanged, Path: path} }
func deleted(path string) wire.Event { return wire.Event{Type: zk.EventNodeDeleted, Path: path} }

func countEvents(link *zktest.Link) *atomic.Int64 {
	var n atomic.Int64
	link.Intercept(func(_ context.Context, f *zktest.Frame) {
		if f.Op == zktest.OpEvent {
			n.Add(1)
		}
	})
	return &n
}

func requireNoServerWatch(t *testing.T, conn *session.Conn) {
	t.Helper()
	must(t, conn.Sync()) // whatever the earlier replies set off is sent before the next one
	must(t, conn.Sync())
	for path := range strings.Lines(testenv.Server().Command(0, "wchp")) {
		require.False(t, strings.HasPrefix(path, testenv.Chroot(t)), "the server watches %s", path)
	}
}

func TestSubscribersShareOneEventAndStopIndependently(t *testing.T) {
	t.Parallel()
	conn, link := connect(t)
	sent := countEvents(link)
	var stays, leaves subscriber
	read, _ := conn.GetWatch("/", stays.notify)
	stat, watch := conn.StatWatch("/", leaves.notify)
	conn.StatWatch("/", stays.notify)
	require.Equal(t, must(t, read).Stat, must(t, stat))
	watch.Stop()
	watch.Stop()

	put(t, conn, "/", "/")
	require.Equal(t, events{changed("/"), changed("/")}, stays.take())
	require.Empty(t, leaves.take())
	require.EqualValues(t, 1, sent.Load())
	requireNoServerWatch(t, conn)
}

func TestOnlyAStatWatchesAMissingNode(t *testing.T) {
	t.Parallel()
	conn, _ := connect(t)
	var reader, waiter subscriber
	conn.GetWatch("/never", reader.notify)
	conn.StatWatch("/node", waiter.notify)
	conn.GetWatch("/node", reader.notify)
	put(t, conn, "/node")
	require.Equal(t, events{created("/node")}, waiter.take())
	require.Empty(t, reader.take())
	requireNoServerWatch(t, conn)
}

func TestEventFromBeforeASubscribersReadIsNotItsOwn(t *testing.T) {
	t.Parallel()
	conn, link := connect(t)
	var early, late subscriber
	conn.GetWatch("/", early.notify)
	link.Partition()
	conn.Write(session.Op{Kind: session.OpPut, Path: "/"})
	read, _ := conn.GetWatch("/", late.notify)
	link.Heal()
	must(t, read)
	require.Equal(t, events{changed("/")}, early.take())
	require.Empty(t, late.take())
	put(t, conn, "/")
	require.Equal(t, events{changed("/")}, late.take())
}

func TestWatchStoppedInFlightBehindAnEventIsRemoved(t *testing.T) {
	t.Parallel()
	conn, link := connect(t)
	var s subscriber
	conn.GetWatch("/", s.notify)
	link.Partition()
	conn.Write(session.Op{Kind: session.OpPut, Path: "/"})
	_, watch := conn.GetWatch("/", s.notify)
	watch.Stop()
	link.Heal()
	requireNoServerWatch(t, conn)
}

// It measures the heap, so it runs alone.
func TestAbandonedWatchesLeaveNothingBehind(t *testing.T) {
	conn, _ := connect(t)
	heap := func() int64 {
		requireNoServerWatch(t, conn)
		runtime.GC()
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heap()
	var s subscriber
	for i := range 10_000 {
		var watch *session.Watch
		switch missing := fmt.Sprintf("/%0200d", i); i % 3 {
		case 0:
			_, watch = conn.GetWatch("/", s.notify)
		case 1:
			_, watch = conn.StatWatch(missing, s.notify)
		default:
			_, watch = conn.WatchTree(missing, s.notify)
		}
		if i%100 == 0 {
			must(t, conn.Sync())
		}
		watch.Stop()
	}
	require.Less(t, heap()-before, int64(512<<10))
}

func TestTreeWatchReportsEveryChangeBelowItUntilStopped(t *testing.T) {
	t.Parallel()
	conn, link := connect(t)
	sent := countEvents(link)
	var outer, inner, node subscriber
	_, outerWatch := conn.WatchTree("/tree", outer.notify)
	_, innerWatch := conn.WatchTree("/tree/a", inner.notify)
	conn.StatWatch("/tree/a/b", node.notify)
	put(t, conn, "/treetop", "/tree/a/b", "/tree/a/b")
	must(t, conn.Write(session.Delete("/tree/a/b")))
	below := events{created("/tree/a"), created("/tree/a/b"), changed("/tree/a/b"), deleted("/tree/a/b")}
	require.Equal(t, append(events{created("/tree")}, below...), outer.take())
	require.Equal(t, below, inner.take())
	require.Equal(t, events{created("/tree/a/b")}, node.take())

	innerWatch.Stop()
	var burst events
	for i := range 50 {
		burst = append(burst, created(fmt.Sprint("/tree/a/", i)))
		put(t, conn, burst[i].Path)
	}
	require.Equal(t, burst, outer.take())
	require.Empty(t, inner.take())

	outerWatch.Stop()
	sent.Store(0)
	put(t, conn, "/tree", "/tree/a/c")
	require.Zero(t, sent.Load())
	requireNoServerWatch(t, conn)
}

func TestLazilyStoppedWatchIsSilentAtOnceAndRemovedLater(t *testing.T) {
	t.Parallel()
	conn, _ := connect(t)
	put(t, conn, "/node")
	for range 2 { // each needs a sweep of its own
		var stopped subscriber
		read, watch := conn.Follow("/node", stopped.notify)
		must(t, read)
		watch.StopLazily()
		put(t, conn, "/node")
		require.Empty(t, stopped.take())
		testenv.Eventually(t, "the watch to go", func() bool {
			return !strings.Contains(testenv.Server().Command(0, "wchp"), testenv.Chroot(t)+"/node")
		})
	}
}

func TestLazilyStoppedWatchLeavesALaterSubscriberItsOwn(t *testing.T) {
	t.Parallel()
	conn, _ := connect(t)
	put(t, conn, "/node", "/other")
	var stopped, later subscriber
	for _, path := range []string{"/node", "/other"} {
		read, watch := conn.Follow(path, stopped.notify)
		must(t, read)
		watch.StopLazily()
	}
	conn.Follow("/node", later.notify)
	testenv.Eventually(t, "the sweep", func() bool {
		return !strings.Contains(testenv.Server().Command(0, "wchp"), testenv.Chroot(t)+"/other")
	})
	put(t, conn, "/node")
	require.Equal(t, events{changed("/node")}, later.take())
}

func TestOrdinaryWatchOnATreesPathDoesNotCancelIt(t *testing.T) {
	t.Parallel()
	conn, _ := connect(t)
	var tree, before, after subscriber
	conn.GetWatch("/", before.notify)
	_, treeWatch := conn.WatchTree("/", tree.notify)
	conn.GetWatch("/", after.notify)
	_, stopped := conn.StatWatch("/", after.notify)
	stopped.Stop()
	put(t, conn, "/a", "/", "/", "/b")
	require.Equal(t, events{created("/a"), changed("/"), changed("/"), created("/b")}, tree.take())
	require.Equal(t, events{changed("/")}, before.take())
	require.Equal(t, events{changed("/")}, after.take())

	t.Log("a subscriber that was relying on the tree watch is told to read again")
	conn.GetWatch("/", after.notify)
	treeWatch.Stop()
	require.Equal(t, events{{Type: zk.EventNotWatching, Path: "/"}}, after.take())
	conn.GetWatch("/", after.notify)
	put(t, conn, "/c", "/")
	require.Equal(t, events{changed("/")}, after.take())
	require.Empty(t, tree.take())
	requireNoServerWatch(t, conn)
}

func TestWatchesEndWithTheirConnectionAndAreNotResent(t *testing.T) {
	t.Parallel()
	conn, link := connect(t)
	var s subscriber
	for i := range 150 { // together, more than one request could carry
		conn.StatWatch(fmt.Sprintf("/%010000d", i), s.notify)
	}
	read, watch := conn.GetWatch("/", s.notify)
	must(t, read)
	link.Drop()
	testenv.Receive(t, conn.Done())
	require.True(t, wire.Transient(conn.Err()))
	watch.Stop()

	next := currentConn(t, conn.Session().Client())
	require.Same(t, conn.Session(), next.Session())
	put(t, next, "/")
	require.Empty(t, s.take())
	requireNoServerWatch(t, next)
}
