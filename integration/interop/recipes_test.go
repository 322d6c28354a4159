package interop

import (
	"context"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/election"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/lock"
)

const lockPath = "/lock"

type (
	release func(context.Context) error
	acquire func(context.Context) (release, error)
)

// recipe is a way to contend for lockPath, in any library.
type recipe struct {
	name   string
	shared bool
	// fragile is a recipe that goes wrong, in its own library too, if a writer queues while it is acquiring.
	fragile bool
	open    func(t *testing.T) acquire
}

var (
	curatorMutex     = theirs(curator, "InterProcessMutex")
	curatorWriter    = theirs(curator, "WriteLock")
	curatorReader    = theirs(curator, "ReadLock").sharing()
	curatorDowngrade = theirs(curator, "Downgrade").sharing().withoutQueuedWriters() // before 5.5 it lets them in
	curatorSelector  = theirs(curator, "LeaderSelector")
	curatorLatch     = theirs(curator, "LeaderLatch")
	curatorSemaphore = theirs(curator, "InterProcessSemaphoreV2").sharing()
	kazooLock        = theirs(kazoo, "Lock")
	kazooWriter      = theirs(kazoo, "WriteLock")
	kazooReader      = theirs(kazoo, "ReadLock").sharing().withoutQueuedWriters() // 2.8 deadlocks with them
	kazooElection    = theirs(kazoo, "Election")
	kazooSemaphore   = theirs(kazoo, "Semaphore").sharing()

	zkLock = recipe{name: "zk.Lock", open: func(t *testing.T) acquire {
		conn := testenv.Raw(t)
		return func(context.Context) (release, error) {
			l := zk.NewLock(conn, onServer(t, lockPath), zk.WorldACL(zk.PermAll))
			return func(context.Context) error { return l.Unlock() }, l.Lock()
		}
	}}
)

func (r recipe) sharing() recipe {
	r.shared = true
	return r
}

func (r recipe) withoutQueuedWriters() recipe {
	r.fragile = true
	return r
}

func theirs(p *peer, name string) recipe {
	library, module := "Curator", "Locks"
	if p == kazoo {
		library, module = "kazoo", "locks"
	}
	return recipe{name: library + " " + name, open: func(t *testing.T) acquire {
		return func(ctx context.Context) (release, error) {
			handle, err := p.try(ctx, module+".acquire", name, onServer(t, lockPath))
			return func(ctx context.Context) error {
				_, err := p.try(ctx, module+".release", handle)
				return err
			}, err
		}
	}}
}

type granter = func(context.Context) (*zkrecipes.Grant, error)

func ours(name string, bind func(*zkrecipes.Client) granter) recipe {
	return recipe{name: name, open: func(t *testing.T) acquire {
		client, _ := testenv.Client(t)
		ask := bind(client)
		return func(ctx context.Context) (release, error) {
			grant, err := ask(ctx)
			return grant.Release, err
		}
	}}
}

func mutex(n zkrecipes.Naming) recipe {
	return ours("Mutex", func(c *zkrecipes.Client) granter { return lock.NewMutex(c, lockPath, lock.WithNaming(n)).Lock })
}

func writer(n zkrecipes.Naming) recipe {
	return ours("writer", func(c *zkrecipes.Client) granter { return lock.NewRWMutex(c, lockPath, lock.WithNaming(n)).Lock })
}

func reader(n zkrecipes.Naming) recipe {
	return ours("reader", func(c *zkrecipes.Client) granter { return lock.NewRWMutex(c, lockPath, lock.WithNaming(n)).RLock }).sharing()
}

func candidate(n zkrecipes.Naming) recipe {
	return ours("Election", func(c *zkrecipes.Client) granter { return election.New(c, lockPath, election.WithNaming(n)).Campaign })
}

// outcome is the result of an acquire.
type outcome struct {
	release release
	err     error
}

// queue acquires in the background.
func (a acquire) queue(t *testing.T) <-chan outcome {
	ctx, result := testenv.Context(t), make(chan outcome, 1)
	go func() {
		release, err := a(ctx)
		result <- outcome{release, err}
	}()
	return result
}

// granted waits for an acquire to succeed, and returns what releases it.
func granted(t *testing.T, result <-chan outcome) func() {
	t.Helper()
	o := testenv.Receive(t, result)
	require.NoError(t, o.err)
	return func() { require.NoError(t, o.release(testenv.Context(t))) }
}

func (r recipe) hold(t *testing.T) func() {
	t.Helper()
	return granted(t, r.open(t).queue(t))
}

// awaitContenders waits for lockPath to have n.
func awaitContenders(t *testing.T, c *zkrecipes.Client, n int) (found []zkrecipes.Contender) {
	t.Helper()
	ctx := testenv.Context(t)
	testenv.Eventually(t, "the contenders", func() bool {
		var err error
		found, err = lock.Contenders(ctx, c, lockPath)
		require.NoError(t, err)
		return len(found) == n
	})
	return found
}

// staysSilent gives a waiter that has been wrongly let through the time to say so.
func staysSilent[T any](t *testing.T, passed <-chan T) {
	t.Helper()
	select {
	case v := <-passed:
		t.Fatalf("a waiter was let through, with %v", v)
	case <-time.After(250 * time.Millisecond):
	}
}
