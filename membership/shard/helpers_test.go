package shard_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/membership/shard"
)

const (
	path = "/group"
	// A test that waits for a session to end uses the short one. The long one outlasts any hiccup of the machine.
	shortSession = 4 * time.Second
	longSession  = 40 * time.Second
)

func TestMain(m *testing.M) {
	if config := os.Getenv(childVariable); config != "" {
		childMain(config)
		return
	}
	testenv.Main(m)
}

type handler = func(context.Context, *shard.Shard) error

// group runs workers in this process, and fails its test if a shard ever has two live grants or a token does not rise.
type group struct {
	t       *testing.T
	shards  int
	connect func(...zkrecipes.Option) (*zkrecipes.Client, *zktest.Link)

	mu    sync.Mutex
	terms map[int][]*term
	next  map[int]int // the record that each shard's stream is at
}

// term is one grant of a shard.
type term struct {
	*shard.Shard
	worker *worker
	ctx    context.Context
}

func newGroup(t *testing.T, shards int) *group {
	t.Parallel()
	return &group{
		t: t, shards: shards, terms: make(map[int][]*term), next: make(map[int]int),
		connect: func(opts ...zkrecipes.Option) (*zkrecipes.Client, *zktest.Link) { return testenv.Client(t, opts...) },
	}
}

type worker struct {
	*shard.Worker
	client *zkrecipes.Client
	link   *zktest.Link
	logs   *observer.ObservedLogs
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// prepare connects a worker that has yet to run.
func (g *group) prepare(cfg shard.Config, session time.Duration) *worker {
	core, logs := observer.New(zap.InfoLevel)
	w := &worker{logs: logs, done: make(chan struct{})}
	w.client, w.link = g.connect(zkrecipes.WithSessionTimeout(session), zkrecipes.WithLogger(zap.New(core)))
	if cfg.Shards == 0 {
		cfg.Shards = g.shards
	}
	w.Worker = shard.NewWorker(w.client, path, cfg)
	return w
}

func (g *group) run(w *worker, work handler) *worker {
	var ctx context.Context
	ctx, w.cancel = context.WithCancel(g.t.Context())
	go func() {
		defer close(w.done)
		w.err = w.Run(ctx, func(ctx context.Context, s *shard.Shard) error {
			g.begin(&term{s, w, ctx})
			return work(ctx, s)
		})
	}()
	g.t.Cleanup(func() {
		<-w.done
		if g.t.Failed() {
			for _, entry := range w.logs.All() {
				g.t.Log(entry.Time.Format("05.000"), w.ID(), entry.Message, entry.ContextMap())
			}
		}
	})
	return w
}

// join returns once the worker is ready.
func (g *group) join(cfg shard.Config, work handler) *worker {
	g.t.Helper()
	return g.awaitReady(g.run(g.prepare(cfg, longSession), work))
}

// awaitReady also waits for the worker's terms to be recorded, since Ready is true just before a handler is entered.
func (g *group) awaitReady(w *worker) *worker {
	g.t.Helper()
	unrecorded := func(s *shard.Shard) bool {
		return s.Grant().Err() == nil && !slices.ContainsFunc(g.history(s.Number()), func(t *term) bool { return t.Shard == s })
	}
	testenv.Eventually(g.t, w.ID()+" to be ready", func() bool { return w.Ready() && !slices.ContainsFunc(w.Holdings(), unrecorded) })
	return w
}

// result waits for Run to return.
func (g *group) result(w *worker) error {
	g.t.Helper()
	testenv.Receive(g.t, w.done)
	return w.err
}

func (g *group) stop(w *worker) {
	g.t.Helper()
	w.cancel()
	require.NoError(g.t, g.result(w))
}

func (g *group) begin(now *term) {
	g.mu.Lock()
	defer g.mu.Unlock()
	terms := g.terms[now.Number()]
	if len(terms) > 0 {
		last := terms[len(terms)-1]
		if last.Shard == now.Shard {
			return // a restarted handler
		}
		assert.Error(g.t, last.Grant().Err(), "shard %d has two live grants", now.Number())
		assert.Greater(g.t, now.Grant().Token(), last.Grant().Token(), "shard %d", now.Number())
	}
	g.terms[now.Number()] = append(terms, now)
}

func (g *group) history(number int) []*term {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.terms[number])
}

// held returns w's terms that have been neither revoked nor lost, in order of shard.
func (g *group) held(w *worker) (terms []*term) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, history := range g.terms {
		if last := history[len(history)-1]; last.worker == w && last.ctx.Err() == nil {
			terms = append(terms, last)
		}
	}
	slices.SortFunc(terms, func(a, b *term) int { return a.Number() - b.Number() })
	return terms
}

// settle waits until the workers hold these numbers of shards, in any order.
func (g *group) settle(workers []*worker, counts ...int) {
	g.t.Helper()
	slices.Sort(counts)
	testenv.Eventually(g.t, "the shards to settle", func() bool {
		var now []int
		for _, w := range workers {
			now = append(now, len(g.held(w)))
		}
		slices.Sort(now)
		return slices.Equal(now, counts)
	})
}

func all(workers ...*worker) []*worker { return workers }

func numbers(terms []*term) (shards []int) {
	for _, term := range terms {
		shards = append(shards, term.Number())
	}
	return shards
}

func (g *group) requireUndisturbed(terms ...*term) {
	g.t.Helper()
	for _, term := range terms {
		require.NoError(g.t, context.Cause(term.ctx), "shard %d was stopped", term.Number())
	}
}

func idle(ctx context.Context, _ *shard.Shard) error {
	<-ctx.Done()
	return nil
}

// stream works through numbered records, and saves after every few and on a revoke. It fails the test if a record
// is skipped or, unless a grant was lost, repeated.
func (g *group) stream(ctx context.Context, s *shard.Shard) error {
	record, _ := strconv.Atoi(string(s.Checkpoint()))
	history := g.history(s.Number())
	orderly := len(history) < 2 || errors.Is(history[len(history)-2].Grant().Err(), zkrecipes.ErrReleased)
	if at := g.position(s.Number()); record > at || orderly && record != at {
		g.t.Errorf("shard %d resumes at record %d, but had got to %d", s.Number(), record, at)
	}
	for ; ; record++ {
		g.mu.Lock()
		if s.Grant().Err() == nil {
			g.next[s.Number()] = record
		}
		g.mu.Unlock()
		stopping := ctx.Err() != nil
		if stopping || record%5 == 0 {
			if err := s.Save([]byte(strconv.Itoa(record))); err != nil && s.Grant().Err() == nil {
				g.t.Errorf("a save failed under a held grant: %v", err)
			}
		}
		if stopping {
			return nil
		}
		s.Progress()
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func (g *group) position(number int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.next[number]
}

// requireFlow waits for every shard's stream to get through some more records, saves included.
func (g *group) requireFlow() {
	g.t.Helper()
	from := make([]int, g.shards)
	for number := range from {
		from[number] = g.position(number)
	}
	for number, at := range from {
		testenv.Eventually(g.t, "records to flow", func() bool { return g.position(number) > at+6 })
	}
}

func (g *group) watch() *shard.Map {
	g.t.Helper()
	client, _ := g.connect()
	m, err := shard.Watch(testenv.Context(g.t), client, path)
	require.NoError(g.t, err)
	return m
}

func (g *group) awaitLog(w *worker, message string) observer.LoggedEntry {
	g.t.Helper()
	testenv.Eventually(g.t, "the log line "+message, func() bool { return w.logs.FilterMessageSnippet(message).Len() > 0 })
	return w.logs.FilterMessageSnippet(message).All()[0]
}

// latch holds handlers until it is opened, or the test ends.
func (g *group) latch() (wait, open func()) {
	ctx, cancel := context.WithCancel(g.t.Context())
	return func() { <-ctx.Done() }, cancel
}
