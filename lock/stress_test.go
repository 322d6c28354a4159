package lock_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/lock"
	"github.com/zkrecipes/zkrecipes/retry"
)

// resource checks each grant against the others that are in use.
type resource struct {
	path string
	room int

	mu        sync.Mutex
	used      int
	exclusive zkrecipes.Token // the greatest of an exclusive grant
	greatest  zkrecipes.Token
}

// enter takes weight from the resource, and returns the function that gives it back.
func (r *resource) enter(t *testing.T, token zkrecipes.Token, weight int) func() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.used += weight
	assert.LessOrEqual(t, r.used, r.room, "too many hold %s", r.path)
	assert.Greater(t, token, r.exclusive, "on %s", r.path)
	if weight == r.room {
		assert.Greater(t, token, r.greatest, "on %s", r.path)
		r.exclusive = token
	}
	r.greatest = max(r.greatest, token)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.used -= weight
	}
}

type use struct {
	take      acquire
	weight    int
	resources []*resource
}

// Expiry is left out: ending a session from outside allows an overlap, which only the token covers.
func TestRandomDropsAndCancellationsNeverBreakExclusion(t *testing.T) {
	s := newScene(t)
	s.stress(1, func() {})
	s.awaitChildren("/", 0)
}

func TestRandomDropsAndCancellationsNeverBreakExclusionFarFromTheServer(t *testing.T) {
	s := newScene(t)
	s.distance = time.Millisecond
	s.stress(3, func() {})
	s.awaitChildren("/", 0)
}

// Here a client may reconnect to a server that lags, and tokens span two epochs.
func TestExclusionSurvivesTheLossOfTheEnsemblesLeader(t *testing.T) {
	t.Parallel()
	ensemble := zktest.Start(t, zktest.WithServers(3))
	s := scene{server: ensemble, root: "/app"}.in(t)
	s.stress(2, func() { ensemble.Kill(ensemble.Leader()) })
	s.raw = testenv.RawTo(t, ensemble.Address(ensemble.Leader()), new(net.Dialer).DialContext)
	s.awaitChildren("/", 0)
}

// stress has several clients use every kind of lock over links that keep dropping, and calls midway meanwhile.
func (s scene) stress(seed uint64, midway func()) {
	a, b := &resource{path: "/s/a", room: 1}, &resource{path: "/s/b", room: 1}
	rw := &resource{path: "/s/rw", room: 1000}
	small, large := &resource{path: "/s/small", room: 2}, &resource{path: "/s/large", room: 17}
	var workers sync.WaitGroup
	var grants, drops atomic.Int64
	var stopping atomic.Bool
	defer workers.Wait()
	defer stopping.Store(true)
	for client := range uint64(4) {
		c, link := s.client(zkrecipes.WithRetry(retry.Exponential(time.Millisecond, 50*time.Millisecond)))
		dropAtRandom(link, rand.New(rand.NewPCG(seed, client)), &drops)
		uses := []use{
			{lock.NewMutex(c, a.path).Lock, 1, []*resource{a}},
			{lock.NewMutex(c, a.path).Lock, 1, []*resource{a}},
			{lock.NewMutex(c, b.path).Lock, 1, []*resource{b}},
			{lock.NewMutex(c, b.path).TryLock, 1, []*resource{b}},
			{allOf(c, b.path, a.path), 1, []*resource{a, b}},
			{lock.NewRWMutex(c, rw.path).Lock, rw.room, []*resource{rw}},
			{lock.NewRWMutex(c, rw.path).RLock, 1, []*resource{rw}},
			{lock.NewSemaphore(c, small.path, small.room).Acquire, 1, []*resource{small}},
			{lock.NewSemaphore(c, small.path, small.room).TryAcquire, 1, []*resource{small}},
			{lock.NewSemaphore(c, large.path, large.room).Acquire, 1, []*resource{large}},
		}
		for worker := range uint64(12) {
			random := rand.New(rand.NewPCG(seed, 100*(client+1)+worker))
			workers.Go(func() {
				for !stopping.Load() {
					if s.exercise(uses[random.IntN(len(uses))], random) {
						grants.Add(1)
					}
				}
			})
		}
	}
	progress := func() {
		granted, dropped := grants.Load(), drops.Load()
		testenv.Eventually(s, "grants and drops", func() bool { return grants.Load() > granted+250 && drops.Load() > dropped+10 })
	}
	progress()
	midway()
	progress()
}

func dropAtRandom(link *zktest.Link, random *rand.Rand, drops *atomic.Int64) {
	var mu sync.Mutex
	link.Intercept(func(context.Context, *zktest.Frame) {
		mu.Lock()
		defer mu.Unlock()
		if random.IntN(120) == 0 {
			drops.Add(1)
			link.Drop()
		}
	})
}

// exercise reports whether it was granted.
func (s scene) exercise(u use, random *rand.Rand) bool {
	ctx, cancel := context.WithTimeout(s.Context(), testenv.Patience)
	defer cancel()
	patient := ctx
	if random.IntN(4) == 0 {
		ctx, cancel = context.WithTimeout(ctx, time.Duration(random.IntN(20000))*time.Microsecond)
		defer cancel()
	}
	timedOut := func(err error) bool { return errors.Is(err, context.DeadlineExceeded) && patient.Err() == nil }
	grant, err := u.take(ctx)
	if err != nil {
		assert.True(s, timedOut(err) || errors.Is(err, lock.ErrHeld), "acquire: %v", err)
		return false
	}
	var exits []func()
	for _, r := range u.resources {
		exits = append(exits, r.enter(s.T, grant.Token(), u.weight))
	}
	time.Sleep(time.Duration(random.IntN(3)*random.IntN(4)) * time.Millisecond)
	for _, exit := range exits {
		exit()
	}
	err = grant.Release(ctx)
	assert.True(s, err == nil || timedOut(err), "release: %v", err)
	return true
}
