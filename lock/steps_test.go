package lock_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/election"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/lock"
)

type recipe func(c *zkrecipes.Client, dir string) acquire

// kind is one way to acquire, with the rival that excludes it.
type kind struct {
	take, rival recipe
	rivals      int    // how many hold when it starts
	shared      bool   // all of them must go, and not just one
	try         bool   // it does not wait for them
	relay       recipe // if set, it waits between the rivals and the call, and passes the baton
}

func kinds() map[string]kind {
	tryMutex := func(c *zkrecipes.Client, dir string) acquire { return lock.NewMutex(c, dir).TryLock }
	tryWrite := func(c *zkrecipes.Client, dir string) acquire { return lock.NewRWMutex(c, dir).TryLock }
	tryRead := func(c *zkrecipes.Client, dir string) acquire { return lock.NewRWMutex(c, dir).TryRLock }
	campaign := func(c *zkrecipes.Client, dir string) acquire { return election.New(c, dir).Campaign }
	both := func(c *zkrecipes.Client, dir string) acquire {
		return all(lock.NewMutex(c, dir), lock.NewMutex(c, dir+"-too"))
	}
	permit := func(limit int) recipe {
		return func(c *zkrecipes.Client, dir string) acquire { return lock.NewSemaphore(c, dir, limit).Acquire }
	}
	tryPermit := func(limit int) recipe {
		return func(c *zkrecipes.Client, dir string) acquire { return lock.NewSemaphore(c, dir, limit).TryAcquire }
	}
	return map[string]kind{
		"free mutex":        {take: mutexLock, rival: tryMutex},
		"held mutex":        {take: mutexLock, rival: tryMutex, rivals: 1},
		"baton to a mutex":  {take: mutexLock, rival: tryMutex, rivals: 1, relay: mutexLock},
		"baton to a reader": {take: readLock, rival: tryWrite, rivals: 1, relay: writeLock},
		"free try":          {take: tryMutex, rival: tryMutex, try: true},
		"held try":          {take: tryMutex, rival: tryMutex, rivals: 1, try: true},
		"writer":            {take: writeLock, rival: tryRead, rivals: 2, shared: true},
		"try writer":        {take: tryWrite, rival: tryRead, rivals: 1, try: true},
		"reader":            {take: readLock, rival: tryWrite, rivals: 1},
		"try reader":        {take: tryRead, rival: tryWrite, rivals: 1, try: true},
		"small semaphore":   {take: permit(2), rival: tryPermit(2), rivals: 2},
		"large semaphore":   {take: permit(17), rival: tryPermit(17), rivals: 17},
		"try semaphore":     {take: tryPermit(2), rival: tryPermit(2), rivals: 2, try: true},
		"free all":          {take: both, rival: tryMutex},
		"held all":          {take: both, rival: tryMutex, rivals: 1},
		"campaign":          {take: campaign, rival: tryMutex, rivals: 1},
	}
}

// fault strikes as a frame is about to be delivered. A drop therefore loses a request or a reply.
type fault struct{ cancel, drop, expire bool }

func TestFaultAtAnyStepLeavesNothingAndNeverTwoHolders(t *testing.T) {
	t.Parallel()
	for kindName, k := range kinds() {
		t.Run(kindName, func(t *testing.T) {
			s := newScene(t)
			rival, _ := s.client()
			for faultName, f := range map[string]fault{
				"cancel": {cancel: true}, "drop": {drop: true}, "cancel and drop": {cancel: true, drop: true}, "expire": {expire: true},
			} {
				for step, struck := 0, true; struck; step++ {
					struck = false
					t.Run(faultName+" at "+strconv.Itoa(step), func(t *testing.T) {
						struck = s.in(t).strike(k, f, step, rival, fmt.Sprintf("/%s %d/x", faultName, step))
					})
				}
			}
		})
	}
}

// strike acquires and releases with a fault at the given frame. It reports whether there were that many.
func (s scene) strike(k kind, f fault, step int, rival *zkrecipes.Client, dir string) bool {
	rivalTry := k.rival(rival, dir)
	var held []*zkrecipes.Grant
	for range k.rivals {
		held = append(held, s.hold(rivalTry))
	}
	var relaying sync.WaitGroup
	defer relaying.Wait()
	if k.relay != nil {
		relay, _ := s.client()
		relaying.Go(func() {
			if grant, err := k.relay(relay, dir)(s.ctx); assert.NoError(s, err) {
				assert.NoError(s, grant.Release(s.ctx))
			}
		})
		s.awaitChildren(dir, k.rivals+1)
	}
	victim, link := s.client()
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()

	var frames atomic.Int64
	var striking sync.Mutex
	waiting := make(chan struct{})
	nowWaiting := sync.OnceFunc(func() { close(waiting) })
	struck := func() bool { return frames.Load() > int64(step) }
	armed := true
	disarm := func() {
		striking.Lock()
		defer striking.Unlock()
		armed = false
	}
	defer disarm()
	link.Intercept(func(_ context.Context, frame *zktest.Frame) {
		if frame.Path == "" || frame.Op == zktest.OpSync {
			return
		}
		if frames.Add(1) == int64(step)+1 {
			striking.Lock()
			defer striking.Unlock()
			if armed {
				f.apply(cancel, link)
			}
		}
		if !k.try && (replies(zktest.OpGetData)(*frame) || replies(zktest.OpAddWatch)(*frame)) {
			nowWaiting()
		}
	})

	var grant *zkrecipes.Grant
	var err error
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		grant, err = k.take(victim, dir)(ctx)
	}()
	if len(held) > 0 {
		select {
		case <-returned:
			require.Error(s, err, "granted while its rivals held")
		case <-waiting:
			for len(held) > 0 && (len(held) == k.rivals || k.shared) {
				s.release(held[0])
				held = held[1:]
			}
		}
	}
	<-returned

	switch {
	case err == nil:
		time.Sleep(8 * time.Millisecond) // a hold this long has steps of its own
		if second, err := rivalTry(s.ctx); !errors.Is(err, lock.ErrHeld) {
			require.NoError(s, err)
			require.True(s, f.expire && struck(), "two holders")
			require.Greater(s, second.Token(), grant.Token())
			s.lost(grant)
			s.release(second)
		}
		if err := grant.Release(ctx); err != nil {
			require.True(s, f.explains(err), "release: %v", err)
		}
	case k.try && k.rivals > 0 && errors.Is(err, lock.ErrHeld):
	default:
		require.True(s, f.cancel && f.explains(err), "acquire: %v", err)
	}
	s.release(held...)

	// The victim's session lives on, so whatever it left would stay. A lock elsewhere follows what it had sent.
	reached := struck()
	disarm()
	s.release(s.hold(lock.NewMutex(victim, "/elsewhere"+dir).Lock))
	s.awaitChildren(dir, 0)
	s.awaitChildren(dir+"-too", 0)
	return reached
}

func (f fault) apply(cancel context.CancelFunc, link *zktest.Link) {
	if f.cancel {
		cancel()
	}
	if f.drop {
		link.Drop()
	}
	if f.expire {
		link.Expire()
	}
}

func (f fault) explains(err error) bool {
	return f.cancel && errors.Is(err, context.Canceled) || f.expire && errors.Is(err, zkrecipes.ErrLost)
}
