package lock_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/lock"
)

func refusedWrites(f zktest.Frame) bool { return f.FromServer && f.Write && f.Failed }

// lockKeys locks 200 keys in turn, of which some have a directory already. It counts what that costs besides.
func (s scene) lockKeys(exists func(key int) bool) (refusals, looks int64) {
	s.create("/keys", zk.FlagPersistent)
	c, link := s.client()
	refused, looked := count(link, refusedWrites), count(link, requests(zktest.OpExists))
	existing := 0
	for key := range 200 {
		path := fmt.Sprint("/keys/", key)
		if exists(key) {
			s.create(path, zk.FlagPersistent)
			existing++
		}
		s.release(s.hold(lock.NewMutex(c, path).Lock))
	}
	assert.Len(s, s.children("/keys"), existing)
	return refused.Load(), looked.Load()
}

func TestClientLooksFirstWhenDirectoriesAreUnpredictable(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	refusals, _ := newScene(t).lockKeys(func(int) bool { return random.IntN(2) == 0 })
	assert.LessOrEqual(t, refusals, int64(4))
}

func TestOddDirectoryCostsOneRefusalAndNoLooks(t *testing.T) {
	refusals, looks := newScene(t).lockKeys(func(key int) bool { return key%50 == 49 })
	assert.EqualValues(t, 2+4, refusals)   // two to find that the first is missing
	assert.LessOrEqual(t, looks, int64(3)) // likewise
}

func TestLookThatIsLostOrCancelledLeavesNothing(t *testing.T) {
	s := newScene(t)
	c, link := s.client()
	looked := count(link, requests(zktest.OpExists))
	for key := range 10 {
		path := fmt.Sprint("/keys/", key)
		if key%2 == 0 {
			s.create(path, zk.FlagPersistent)
		}
		s.release(s.hold(lock.NewMutex(c, path).Lock))
	}
	before := looked.Load()
	link.Hold(replies(zktest.OpExists))
	cancelled, lost := s.start(lock.NewMutex(c, "/keys/cancelled").Lock), s.start(lock.NewMutex(c, "/keys/lost").Lock)
	s.awaitCount(looked, int(before)+2)
	cancelled.abandon()
	link.Drop()
	s.release(lost.granted())
	assert.Empty(t, s.children("/keys/lost"))
	assert.NotContains(t, s.children("/keys"), "cancelled")
}

func TestDirectoryIsNotRemovedFromUnderItsOwnClientsWaiter(t *testing.T) {
	s := newScene(t)
	m, link := s.mutex()
	first := s.hold(m.Lock)
	second := s.enqueue(m.Lock)
	refused := count(link, refusedWrites)
	s.release(first)
	s.release(second.granted())
	assert.Zero(t, refused.Load())
}
