package lock_test

import (
	"bytes"
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
)

func TestOwnClientsWaiterStartsBeforeTheDeleteCommits(t *testing.T) {
	for name, test := range map[string]struct {
		fault   func(*zktest.Link)
		expires bool
	}{
		"and the delete is lost": {fault: (*zktest.Link).Drop},
		"and the session ends":   {fault: func(l *zktest.Link) { l.Expire(); l.Drop() }, expires: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			mutex, link := s.mutex()
			other, _ := s.mutex()
			reads := count(link, replies(zktest.OpGetData))
			first := s.hold(mutex.Lock)
			near, far := s.enqueue(mutex.Lock), s.enqueue(other.Lock)
			s.awaitCount(reads, 3) // both own nodes are watched, and the predecessor

			caught, _ := link.Hold(func(f zktest.Frame) bool { return f.Write })
			released := make(chan error, 1)
			go func() { released <- first.Release(s.ctx) }()
			testenv.Receive(t, caught)
			second := near.granted()
			require.Greater(t, second.Token(), first.Token())
			require.Len(t, s.children(dir), 3)
			s.stillWaiting(far)

			if test.fault(link); test.expires {
				s.lost(second)
			} else {
				require.NoError(t, testenv.Receive(t, released))
				s.stillWaiting(far)
				s.release(second)
			}
			s.release(far.granted())
			s.awaitChildren(dir, 0)
		})
	}
}

func TestReleaseWaitsForTheNodeThatItsHolderPassed(t *testing.T) {
	s := newScene(t)
	mutex, link := s.mutex()
	reads := count(link, replies(zktest.OpGetData))
	first := s.hold(mutex.Lock)
	near := s.enqueue(mutex.Lock)
	s.awaitCount(reads, 3)
	var refused atomic.Bool
	link.Intercept(func(_ context.Context, f *zktest.Frame) {
		if f.Write && !f.FromServer && !refused.Swap(true) { // the first attempt to leave names a node that is not there
			f.Bytes = bytes.Replace(f.Bytes, []byte("-lock-"), []byte("-gone-"), 1)
		}
	})
	link.Delay(20 * time.Millisecond)
	released := make(chan error, 1)
	go func() { released <- first.Release(s.ctx) }()
	s.release(near.granted())
	require.Empty(t, s.children(dir))
	require.NoError(t, testenv.Receive(t, released))
}

func TestOwnClientsWaiterThatGivesUpLetsNobodyIn(t *testing.T) {
	s := newScene(t)
	mutex, _ := s.mutex()
	other, _ := s.mutex()
	holder := s.hold(other.Lock)
	quitter, behind := s.enqueue(mutex.Lock), s.enqueue(mutex.Lock)
	s.stillWaiting(behind)
	quitter.abandon()
	s.awaitChildren(dir, 2)
	s.stillWaiting(behind)
	s.release(holder)
	s.release(behind.granted())
}
