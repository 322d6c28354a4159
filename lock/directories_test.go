package lock_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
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

// doubtfulClient has guessed wrongly so often that it looks first.
func (s scene) doubtfulClient() (*zkrecipes.Client, *zktest.Link) {
	c, link := s.client()
	for key := range 10 {
		path := fmt.Sprint("/keys/", key)
		if key%2 == 0 {
			s.create(path, zk.FlagPersistent)
		}
		s.release(s.hold(lock.NewMutex(c, path).Lock))
	}
	return c, link
}

func TestLookNeverMakesTheChrootALocksOwn(t *testing.T) {
	s := newScene(t)
	c, _ := s.doubtfulClient()
	require.NoError(t, c.DeleteAll(s.ctx, "/"))
	s.delete("")
	s.release(s.hold(lock.NewMutex(c, "/").Lock))
	exists, _, err := s.raw.Exists(s.root)
	require.NoError(t, err)
	assert.True(t, exists)
}

func TestLookThatIsLostOrCancelledLeavesNothing(t *testing.T) {
	s := newScene(t)
	c, link := s.doubtfulClient()
	looked := count(link, requests(zktest.OpExists))
	caught, _ := link.Hold(replies(zktest.OpExists))
	cancelled, lost := s.start(lock.NewMutex(c, "/keys/cancelled").Lock), s.start(lock.NewMutex(c, "/keys/lost").Lock)
	s.awaitCount(looked, 2)
	testenv.Receive(t, caught)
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
