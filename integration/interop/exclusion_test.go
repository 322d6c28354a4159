package interop

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/lock"
)

// rivals are the pairs, ours and theirs, that can share a path.
var rivals = [][2]recipe{
	{mutex(zkrecipes.CuratorLock), curatorMutex},
	{mutex(zkrecipes.CuratorLock), zkLock},
	{writer(zkrecipes.CuratorLock), curatorWriter},
	{writer(zkrecipes.CuratorLock), curatorReader},
	{writer(zkrecipes.CuratorLock), curatorDowngrade},
	{reader(zkrecipes.CuratorLock), curatorWriter},
	{candidate(zkrecipes.CuratorLock), curatorSelector},
	{candidate(zkrecipes.CuratorLatch), curatorLatch},
	{mutex(zkrecipes.Kazoo), kazooLock},
	{writer(zkrecipes.Kazoo), kazooWriter},
	{writer(zkrecipes.Kazoo), kazooReader},
	{reader(zkrecipes.Kazoo), kazooWriter},
	{candidate(zkrecipes.Kazoo), kazooElection},
}

func forEachPair(t *testing.T, pairs [][2]recipe, test func(t *testing.T, ours, theirs recipe)) {
	t.Parallel()
	for _, pair := range pairs {
		t.Run(pair[0].name+" and "+pair[1].name, func(t *testing.T) {
			t.Parallel()
			test(t, pair[0], pair[1])
		})
	}
}

func TestEachSideWaitsForTheOther(t *testing.T) {
	forEachPair(t, rivals, func(t *testing.T, ours, theirs recipe) {
		observer, _ := testenv.Client(t)
		release := theirs.hold(t)
		for _, next := range []recipe{ours, theirs, ours} {
			awaitContenders(t, observer, 1)
			waiting := next.open(t).queue(t)
			awaitContenders(t, observer, 2)
			staysSilent(t, waiting)
			release()
			release = granted(t, waiting)
		}
		release()
		awaitContenders(t, observer, 0)
	})
}

func TestReadersShareWithTheirReaders(t *testing.T) {
	forEachPair(t, [][2]recipe{
		{reader(zkrecipes.CuratorLock), curatorReader},
		{reader(zkrecipes.CuratorLock), curatorDowngrade},
		{reader(zkrecipes.Kazoo), kazooReader},
	}, func(t *testing.T, ours, theirs recipe) {
		releases := []func(){theirs.hold(t), ours.hold(t)}
		if theirs.name != curatorDowngrade.name { // which would first have to write
			releases = append(releases, theirs.hold(t))
		}
		for _, release := range releases {
			release()
		}
	})
}

func TestNoHoldsOverlapUnderLoadFromBothSides(t *testing.T) {
	// A holder rewrites its node after 5 ms, which wakes whoever is next.
	holds := []time.Duration{0, 0, time.Millisecond, 0, 12 * time.Millisecond}
	const turns = 25
	forEachPair(t, rivals, func(t *testing.T, ours, theirs recipe) {
		var (
			ctx       = testenv.Context(t)
			resource  sync.RWMutex
			acquiring sync.RWMutex // keeps our acquires apart from fragile ones, but not from their holds
			workers   sync.WaitGroup
		)
		work := func(r recipe, acquire acquire, turn int) error {
			turnstile := acquiring.RLocker()
			if r.fragile {
				turnstile = &acquiring
			}
			turnstile.Lock()
			release, err := acquire(ctx)
			turnstile.Unlock()
			if err != nil {
				return err
			}
			enter, leave := resource.TryLock, resource.Unlock
			if r.shared {
				enter, leave = resource.TryRLock, resource.RUnlock
			}
			if !enter() {
				return errors.Join(errors.New("granted while another holds"), release(ctx))
			}
			time.Sleep(holds[turn%len(holds)])
			leave()
			return release(ctx)
		}
		// A LeaderLatch that fails to make its node never tries again, so the path must not be reaped under it.
		operator, _ := testenv.Client(t)
		require.NoError(t, operator.Commit(ctx, zkrecipes.Create(lockPath, nil)))
		theirs.hold(t)() // so that both sides start together
		sharedClient := ours.open(t)
		for i, w := range []struct {
			recipe
			acquire
		}{
			{ours, sharedClient}, {ours, sharedClient}, {ours, ours.open(t)}, {ours, ours.open(t)},
			{theirs, theirs.open(t)}, {theirs, theirs.open(t)},
		} {
			workers.Go(func() {
				for turn := range turns {
					if err := work(w.recipe, w.acquire, i+turn); err != nil {
						t.Errorf("%s, turn %d: %v", w.name, turn, err)
						return
					}
				}
			})
		}
		workers.Wait()
	})
}

// From 5.5, Curator's downgrade gives its reader the writer's number. Debian's is older, so the test adds that node.
func TestAQueuedWriterWaitsForADowngradeInPlace(t *testing.T) {
	t.Parallel()
	ctx := testenv.Context(t)
	observer, _ := testenv.Client(t)
	release := curatorWriter.hold(t)
	waiting := writer(zkrecipes.CuratorLock).open(t).queue(t)
	readerNode := strings.Replace(awaitContenders(t, observer, 2)[0].Path, "__WRIT__", "__READ__", 1)
	staysSilent(t, waiting)
	require.NoError(t, observer.Commit(ctx, zkrecipes.Create(readerNode, nil)))
	release()
	staysSilent(t, waiting)
	require.NoError(t, observer.Commit(ctx, zkrecipes.Delete(readerNode, zkrecipes.AnyVersion)))
	granted(t, waiting)()
}

// Curator's Revoker asks for a lock by writing to its holder's node, which wakes the next in line.
func TestRevokerDoesNotLetTheNextOneIn(t *testing.T) {
	ourMutex := mutex(zkrecipes.CuratorLock)
	forEachPair(t, [][2]recipe{{ourMutex, curatorMutex}, {curatorMutex, ourMutex}, {ourMutex, ourMutex}}, func(t *testing.T, holder, waiter recipe) {
		observer, _ := testenv.Client(t)
		release := holder.hold(t)
		waiting := waiter.open(t).queue(t)
		for _, contender := range awaitContenders(t, observer, 2) {
			staysSilent(t, waiting)
			curator.call(t, "Locks.revoke", onServer(t, contender.Path))
		}
		staysSilent(t, waiting)
		release()
		granted(t, waiting)()
	})
}

func TestAContenderThatWouldOvertakeOursIsIncompatible(t *testing.T) {
	semaphore := ours("Semaphore", func(c *zkrecipes.Client) granter { return lock.NewSemaphore(c, lockPath, 2).Acquire })
	advice := map[string]string{
		curatorMutex.name:     "WithNaming(zkrecipes.CuratorLock)",
		curatorSelector.name:  "WithNaming(zkrecipes.CuratorLock)",
		curatorLatch.name:     "WithNaming(zkrecipes.CuratorLatch)",
		curatorReader.name:    "lock.NewRWMutex",
		curatorSemaphore.name: "Curator's semaphore",
		kazooLock.name:        "WithNaming(zkrecipes.Kazoo)",
		kazooElection.name:    "WithNaming(zkrecipes.Kazoo)",
		kazooSemaphore.name:   "kazoo's semaphore",
	}
	forEachPair(t, [][2]recipe{
		{mutex(zkrecipes.Kazoo), curatorMutex},
		{writer(zkrecipes.CuratorLock), curatorMutex},
		{candidate(zkrecipes.CuratorLatch), curatorSelector},
		{candidate(zkrecipes.CuratorLock), curatorLatch},
		{mutex(zkrecipes.CuratorLock), curatorReader},
		{mutex(zkrecipes.CuratorLock), kazooLock},
		{reader(zkrecipes.CuratorLock), kazooLock},
		{candidate(zkrecipes.CuratorLock), kazooElection},
		{semaphore, curatorSemaphore},
		{semaphore, kazooSemaphore},
	}, func(t *testing.T, ours, theirs recipe) {
		ctx := testenv.Context(t)
		observer, _ := testenv.Client(t)
		defer theirs.hold(t)()
		before, err := observer.Children(ctx, lockPath)
		require.NoError(t, err)

		_, err = ours.open(t)(ctx)
		require.ErrorIs(t, err, zkrecipes.ErrIncompatible)
		require.ErrorContains(t, err, advice[theirs.name])
		testenv.Eventually(t, "our node to go", func() bool {
			after, err := observer.Children(ctx, lockPath)
			return err == nil && !slices.ContainsFunc(after, func(name string) bool { return !slices.Contains(before, name) })
		})
	})
}
