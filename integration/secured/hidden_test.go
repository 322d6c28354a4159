package secured_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/barrier"
	"github.com/zkrecipes/zkrecipes/election"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/lock"
	"github.com/zkrecipes/zkrecipes/membership"
	"github.com/zkrecipes/zkrecipes/membership/shard"
)

// A watcher is a client that loses sight of a node. Servers with the fix for CVE-2024-23944 then send it no event.
type watcher struct {
	*zkrecipes.Client
	t        *testing.T
	ctx      context.Context
	operator *zkrecipes.Client
	watched  sync.Map // by the server's path
}

func newWatcher(t *testing.T) *watcher {
	t.Parallel()
	w := &watcher{t: t, ctx: testenv.Context(t)}
	w.operator, _ = testenv.Client(t)
	var link *zktest.Link
	w.Client, link = testenv.Client(t, zkrecipes.WithSessionTimeout(3*time.Second))
	link.Intercept(func(_ context.Context, f *zktest.Frame) {
		read := f.Op == zktest.OpGetData || f.Op == zktest.OpExists
		if !f.FromServer && (f.Op == zktest.OpAddWatch || read && f.Bytes[len(f.Bytes)-1] == 1) {
			w.watched.Store(strings.TrimPrefix(f.Path, testenv.Chroot(t)), true)
		}
	})
	return w
}

func (w *watcher) awaitWatch(path string) {
	testenv.Eventually(w.t, "a watch on "+path, func() bool { _, set := w.watched.Load(path); return set })
	require.NoError(w.t, w.Sync(w.ctx))
}

func (w *watcher) deleteUnseen(path string) {
	require.NoError(w.t, w.operator.SetACL(w.ctx, path, zk.WorldACL(zk.PermAdmin)...))
	require.NoError(w.t, w.operator.Commit(w.ctx, zkrecipes.Delete(path, -1)))
}

// child returns the path of the one child of dir that has the prefix.
func (w *watcher) child(dir, prefix string) string {
	names, err := w.operator.Children(w.ctx, dir)
	require.NoError(w.t, err)
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			return dir + "/" + name
		}
	}
	w.t.Fatalf("no %s* among %v", prefix, names)
	return ""
}

func background(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	return result
}

func TestWaiterNoticesAHiddenHolderGo(t *testing.T) {
	w := newWatcher(t)
	must(lock.NewMutex(w.operator, "/lock").Lock(w.ctx))(t)
	holder := w.child("/lock", "")
	granted := background(func() error { _, err := lock.NewMutex(w.Client, "/lock").Lock(w.ctx); return err })
	w.awaitWatch(holder)
	w.deleteUnseen(holder)
	require.NoError(t, <-granted)
}

func TestCandidateNoticesAHiddenPredecessorGo(t *testing.T) {
	w := newWatcher(t)
	leader := must(election.New(w.operator, "/election").Campaign(w.ctx))(t)
	predecessor := "/election/_c_other-lock-0000000001"
	require.NoError(t, w.operator.Commit(w.ctx, zkrecipes.Create(predecessor, nil)))
	elected := background(func() error { _, err := election.New(w.Client, "/election").Campaign(w.ctx); return err })
	w.awaitWatch(predecessor)
	w.deleteUnseen(predecessor)
	require.NoError(t, leader.Release(w.ctx))
	require.NoError(t, <-elected)
}

func TestWaiterAtALargeSemaphoreNoticesAHiddenHolderGo(t *testing.T) {
	const limit = 20
	w := newWatcher(t)
	for range limit {
		must(lock.NewSemaphore(w.operator, "/permits", limit).Acquire(w.ctx))(t)
	}
	holder := w.child("/permits", "")
	granted := background(func() error { _, err := lock.NewSemaphore(w.Client, "/permits", limit).Acquire(w.ctx); return err })
	w.awaitWatch("/permits")
	w.deleteUnseen(holder)
	require.NoError(t, <-granted)
}

func TestHolderNoticesItsHiddenNodeGo(t *testing.T) {
	w := newWatcher(t)
	grant := must(lock.NewMutex(w.Client, "/lock").Lock(w.ctx))(t)
	own := w.child("/lock", "")
	w.awaitWatch(own)
	w.deleteUnseen(own)
	testenv.Receive(t, grant.Context().Done())
	require.ErrorIs(t, grant.Err(), zkrecipes.ErrLost)
}

func TestEphemeralReturnsAfterItIsHiddenAndDeleted(t *testing.T) {
	w := newWatcher(t)
	must(w.Ephemeral(w.ctx, "/here", nil))(t)
	w.awaitWatch("/here")
	w.deleteUnseen("/here")
	testenv.Eventually(t, "the node to return", func() bool { _, err := w.operator.Get(w.ctx, "/here"); return err == nil })
}

func TestWaiterNoticesAHiddenGateOpen(t *testing.T) {
	for name, latecomer := range map[string]bool{"alone": false, "though a latecomer renews the server's watch": true} {
		t.Run(name, func(t *testing.T) {
			w := newWatcher(t)
			require.NoError(t, barrier.NewGate(w.operator, "/gate").Shut(w.ctx))
			gate := barrier.NewGate(w.Client, "/gate")
			passed := background(func() error { return gate.Wait(w.ctx) })
			w.awaitWatch("/gate")
			w.deleteUnseen("/gate")
			if latecomer {
				require.NoError(t, gate.Wait(w.ctx))
			}
			require.NoError(t, <-passed)
		})
	}
}

func TestWaiterNoticesAHiddenGateOpenThatOthersWatchToo(t *testing.T) {
	w := newWatcher(t)
	require.NoError(t, barrier.NewGate(w.operator, "/gate").Shut(w.ctx))
	passed := background(func() error { return barrier.NewGate(w.Client, "/gate").Wait(w.ctx) })
	w.awaitWatch("/gate")
	w.deleteUnseen("/gate")
	_, err := w.operator.Watch(w.ctx, "/gate")
	require.NoError(t, err)
	require.NoError(t, <-passed)
}

func TestGroupNoticesAHiddenMemberReplacedByAnother(t *testing.T) {
	w := newWatcher(t)
	require.NoError(t, w.operator.Commit(w.ctx, zkrecipes.Create("/group/old", nil)))
	group, err := membership.Watch(w.ctx, w.Client, "/group")
	require.NoError(t, err)
	require.Len(t, group.Members(), 1)
	w.deleteUnseen("/group/old")
	require.NoError(t, w.operator.Commit(w.ctx, zkrecipes.Create("/group/new", nil).WithACL(zk.WorldACL(zk.PermAdmin)...)))
	testenv.Eventually(t, "the member to go", func() bool { return len(group.Members()) == 0 })
}

func TestPartyNoticesAHiddenPartyGo(t *testing.T) {
	w := newWatcher(t)
	mortal, _ := testenv.Client(t)
	entered := background(func() error { return barrier.NewDouble(mortal, "/round", 2).Enter(w.ctx) })
	testenv.Eventually(t, "the first party", func() bool { return len(must(w.operator.Children(w.ctx, "/round"))(t)) > 0 })
	other := w.child("/round", "party-")
	party := barrier.NewDouble(w.Client, "/round", 2)
	require.NoError(t, party.Enter(w.ctx))
	require.NoError(t, <-entered)
	w.awaitWatch(other)
	require.NoError(t, w.operator.SetACL(w.ctx, other, zk.WorldACL(zk.PermAdmin)...))
	require.NoError(t, mortal.Close())
	require.ErrorIs(t, party.Leave(w.ctx), barrier.ErrBroken)
}

func TestPlannerNoticesAHiddenWorkerGo(t *testing.T) {
	w := newWatcher(t)
	owners := must(shard.Watch(w.ctx, w.operator, "/group"))(t)
	owner := func(number int) string { o, _ := owners.Owner(number); return o.ID }
	planner := shard.NewWorker(w.Client, "/group", shard.Config{Shards: 2})
	runWorker(t, planner, idle)
	testenv.Eventually(t, "the first worker", planner.Ready)

	mortal, link := testenv.Client(t)
	second := shard.NewWorker(mortal, "/group", shard.Config{})
	runWorker(t, second, idle)
	testenv.Eventually(t, "a shard to move", func() bool { return owner(0) == second.ID() || owner(1) == second.ID() })
	require.NoError(t, w.operator.SetACL(w.ctx, w.child("/group/live", second.ID()), zk.WorldACL(zk.PermAdmin)...))
	link.Partition()
	link.Expire()
	testenv.Eventually(t, "the shard to return", func() bool { return owner(0) == planner.ID() && owner(1) == planner.ID() })
	link.Heal()
}
