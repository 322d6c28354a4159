package lock_test

import (
	"context"
	"errors"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/lock"
)

func TestMain(m *testing.M) { testenv.Main(m) }

const dir = "/locks/x"

// longSession keeps a loaded machine from costing a grant, and heartbeats off the link.
var longSession = zkrecipes.WithSessionTimeout(10 * time.Minute)

type acquire func(context.Context) (*zkrecipes.Grant, error)

// scene is one test's corner of a server, with an operator who looks on and interferes.
type scene struct {
	*testing.T
	ctx      context.Context
	server   *zktest.Ensemble
	root     string
	raw      *zk.Conn
	distance time.Duration // of new clients, each way
}

func newScene(t *testing.T) scene {
	t.Helper()
	t.Parallel()
	return scene{T: t, ctx: testenv.Context(t), server: testenv.Server(), root: testenv.Chroot(t), raw: testenv.Raw(t)}
}

// in is the same scene, for a subtest.
func (s scene) in(t *testing.T) scene {
	s.T, s.ctx = t, testenv.Context(t)
	return s
}

func (s scene) client(opts ...zkrecipes.Option) (*zkrecipes.Client, *zktest.Link) {
	s.Helper()
	link := s.server.Link(s.T)
	link.Delay(s.distance)
	return link.Connect(s.server.ConnectString()+s.root, append([]zkrecipes.Option{longSession}, opts...)...), link
}

// mutex is the one at dir, on a client of its own.
func (s scene) mutex(opts ...lock.Option) (*lock.Mutex, *zktest.Link) {
	s.Helper()
	c, link := s.client()
	return lock.NewMutex(c, dir, opts...), link
}

func (s scene) hold(take acquire) *zkrecipes.Grant {
	s.Helper()
	grant, err := take(s.ctx)
	require.NoError(s, err)
	return grant
}

func (s scene) release(grants ...*zkrecipes.Grant) {
	s.Helper()
	for _, grant := range grants {
		require.NoError(s, grant.Release(s.ctx))
	}
}

// refused expects an error that matches want, and says each of the phrases.
func (s scene) refused(take acquire, want error, phrases ...string) {
	s.Helper()
	grant, err := take(s.ctx)
	require.ErrorIs(s, err, want)
	require.Nil(s, grant)
	for _, phrase := range phrases {
		require.ErrorContains(s, err, phrase)
	}
}

func (s scene) children(dir string) []string {
	s.Helper()
	names, _, err := s.raw.Children(path.Join(s.root, dir))
	if !errors.Is(err, zk.ErrNoNode) {
		require.NoError(s, err)
	}
	return names
}

func (s scene) awaitChildren(dir string, n int) {
	s.Helper()
	testenv.Eventually(s, "the queue to have the right length", func() bool { return len(s.children(dir)) == n })
}

// create makes a node, and its parents as persistent ones. It returns the node's path below the chroot.
func (s scene) create(node string, flags int32) string {
	s.Helper()
	if node != "/" {
		s.create(path.Dir(node), zk.FlagPersistent)
	}
	made, err := s.raw.Create(path.Join(s.root, node), nil, flags, zk.WorldACL(zk.PermAll))
	if errors.Is(err, zk.ErrNodeExists) {
		return node
	}
	require.NoError(s, err)
	return made[len(s.root):]
}

func (s scene) delete(node string) {
	s.Helper()
	require.NoError(s, s.raw.Delete(s.root+node, -1))
}

// nodeOf is the first node in dir that the session on link owns, or empty.
func (s scene) nodeOf(link *zktest.Link, dir string) string {
	s.Helper()
	for _, name := range s.children(dir) {
		if strings.HasPrefix(name, "stray") {
			continue
		}
		_, stat, err := s.raw.Exists(path.Join(s.root, dir, name))
		require.NoError(s, err)
		if stat.EphemeralOwner == link.SessionID() {
			return path.Join(dir, name)
		}
	}
	return ""
}

// call is an acquire in progress.
type call struct {
	scene  scene
	cancel context.CancelFunc
	done   chan struct{}
	grant  *zkrecipes.Grant
	err    error
}

// observedContext shows when a call first blocks, which on a connected client is after it has taken its turn.
type observedContext struct {
	context.Context
	blocked func()
}

func (c observedContext) Done() <-chan struct{} {
	c.blocked()
	return c.Context.Done()
}

// start returns once the call is waiting, though its node may not exist yet.
func (s scene) start(take acquire) *call {
	ctx, cancel := context.WithCancel(s.ctx)
	c := &call{scene: s, cancel: cancel, done: make(chan struct{})}
	blocked := make(chan struct{})
	observed := observedContext{ctx, sync.OnceFunc(func() { close(blocked) })}
	go func() {
		defer close(c.done)
		defer observed.blocked()
		c.grant, c.err = take(observed)
	}()
	s.Cleanup(func() {
		cancel()
		<-c.done
	})
	<-blocked
	return c
}

// enqueue returns once the call has a node of its own in dir.
func (s scene) enqueue(take acquire) *call {
	s.Helper()
	before := len(s.children(dir))
	c := s.start(take)
	for len(s.children(dir)) == before {
		require.NoError(s, s.ctx.Err())
	}
	return c
}

func (c *call) granted() *zkrecipes.Grant {
	c.scene.Helper()
	testenv.Receive(c.scene, c.done)
	require.NoError(c.scene, c.err)
	return c.grant
}

func (c *call) abandon() {
	c.scene.Helper()
	c.cancel()
	testenv.Receive(c.scene, c.done)
	require.ErrorIs(c.scene, c.err, context.Canceled)
}

// stillWaiting gives the calls a moment in which to be granted wrongly.
func (s scene) stillWaiting(calls ...*call) {
	s.Helper()
	time.Sleep(50 * time.Millisecond)
	for i, c := range calls {
		select {
		case <-c.done:
			s.Fatalf("call %d should be waiting, and returned the error %v", i, c.err)
		default:
		}
	}
}

// lost waits for the grant to be lost.
func (s scene) lost(grant *zkrecipes.Grant) {
	s.Helper()
	testenv.Receive(s, grant.Context().Done())
	require.ErrorIs(s, context.Cause(grant.Context()), zkrecipes.ErrLost)
}

// count counts the frames that match from now on.
func count(link *zktest.Link, match func(zktest.Frame) bool) *atomic.Int64 {
	var n atomic.Int64
	link.Intercept(func(_ context.Context, f *zktest.Frame) {
		if match(*f) {
			n.Add(1)
		}
	})
	return &n
}

func (s scene) awaitCount(n *atomic.Int64, atLeast int) {
	s.Helper()
	testenv.Eventually(s, "frames on the link", func() bool { return n.Load() >= int64(atLeast) })
}

func anyRequest(f zktest.Frame) bool { return !f.FromServer }

func requests(op zktest.Op) func(zktest.Frame) bool {
	return func(f zktest.Frame) bool { return f.Op == op && !f.FromServer }
}

func replies(op zktest.Op) func(zktest.Frame) bool {
	return func(f zktest.Frame) bool { return f.Op == op && f.FromServer }
}

func all(ms ...*lock.Mutex) acquire {
	return func(ctx context.Context) (*zkrecipes.Grant, error) { return lock.All(ctx, ms...) }
}
