package election_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
)

var errFlush = errors.New("cannot flush")

func TestRunResult(t *testing.T) {
	t.Parallel()
	both := fmt.Errorf("shut down: %w", errors.Join(context.Canceled, errFlush))
	for name, c := range map[string]struct {
		cancelled     bool
		returns, want error
	}{
		"lead finishes":                     {},
		"lead fails":                        {returns: errFlush, want: errFlush},
		"lead's own context is cancelled":   {returns: context.Canceled, want: context.Canceled},
		"lead loses another grant":          {returns: zkrecipes.ErrLost, want: zkrecipes.ErrLost},
		"cancelled":                         {cancelled: true},
		"cancelled, and lead says so":       {cancelled: true, returns: fmt.Errorf("query: %w", context.Canceled)},
		"cancelled, and lead fails":         {cancelled: true, returns: errFlush, want: errFlush},
		"cancelled, and lead says both":     {cancelled: true, returns: both, want: both},
		"cancelled, and lead says so twice": {cancelled: true, returns: errors.Join(context.Canceled, zkrecipes.ErrLost)},
		"cancelled in mid-write":            {cancelled: true, returns: fmt.Errorf("%w: %w", zkrecipes.ErrUnknownOutcome, context.Canceled)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a := newCandidate(t, "a")
			a.start(func(ctx context.Context, _ *zkrecipes.Grant) error {
				if c.cancelled {
					<-ctx.Done()
				}
				return c.returns
			})
			grant := a.elected()
			if c.cancelled {
				a.stop()
			}
			assert.Equal(t, c.want, testenv.Receive(t, a.result))
			require.ErrorIs(t, grant.Err(), zkrecipes.ErrReleased)
			testenv.Eventually(t, "it to resign", func() bool { return a.node() == "" })
			assert.Empty(t, a.terms)
		})
	}
}

func TestRunTakesADeadlineOrACauseAsCancellation(t *testing.T) {
	t.Parallel()
	a := newCandidate(t, "a")
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	require.NoError(t, a.Run(ctx, untilCancelled))

	ctx, stop := context.WithCancelCause(t.Context())
	require.NoError(t, a.Run(ctx, func(ctx context.Context, _ *zkrecipes.Grant) error {
		stop(errFlush)
		return context.Cause(ctx)
	}))
}

func TestRunResignsIfLeadPanics(t *testing.T) {
	t.Parallel()
	a := newCandidate(t, "a")
	assert.Panics(t, func() {
		_ = a.Run(testenv.Context(t), func(context.Context, *zkrecipes.Grant) error { panic("boom") })
	})
	assert.Empty(t, a.line())
	require.NoError(t, a.StepDown(testenv.Context(t)))
}

func TestSuccessorStartsOnlyAfterLeadHasReturned(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		end  func(*candidate)
		want error
	}{
		"cancelled": {end: func(a *candidate) { a.stop() }},
		"closed":    {end: func(a *candidate) { _ = a.client.Close() }, want: zkrecipes.ErrClosed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lead, cancelled, finish := slowToStop(t)
			a := newCandidate(t, "a").run(lead)
			first := a.elected()
			b := newCandidate(t, "b").run(untilCancelled)
			go c.end(a)
			require.Error(t, testenv.Receive(t, cancelled))
			b.follows()
			require.Empty(t, a.result)

			finish()
			assert.Greater(t, b.elected().Token(), first.Token())
			require.ErrorIs(t, testenv.Receive(t, a.result), c.want)
		})
	}
}

func TestCancelledFollowerNeverLeads(t *testing.T) {
	t.Parallel()
	a := newCandidate(t, "a").run(untilCancelled)
	b := newCandidate(t, "b").run(untilCancelled)
	b.stop()
	require.NoError(t, testenv.Receive(t, b.result))
	a.stop()
	testenv.Eventually(t, "both to leave", func() bool { return len(a.line()) == 0 })
	assert.Empty(t, b.terms)
}

func TestCancellationAtTheInstantOfWinningLeavesNoTermOpen(t *testing.T) {
	t.Parallel()
	a, b := newCandidate(t, "a"), newCandidate(t, "b")
	for i := range 60 {
		grant, err := a.Campaign(testenv.Context(t))
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(t.Context())
		remove := b.link.Intercept(func(_ context.Context, f *zktest.Frame) {
			if f.FromServer && f.Op == zktest.OpGetData {
				assert.NoError(t, grant.Release(t.Context()))
			}
			if f.Op == zktest.OpEvent || f.Failed && f.Op == zktest.OpGetData { // the news that it has won
				time.AfterFunc(time.Duration(i)*5*time.Microsecond, cancel)
			}
		})
		open := 0
		require.NoError(t, b.Run(ctx, func(ctx context.Context, grant *zkrecipes.Grant) error {
			open++
			defer func() { open-- }()
			return untilCancelled(ctx, grant)
		}))
		remove()
		assert.Zero(t, open)
		testenv.Eventually(t, "both to leave", func() bool { return len(a.line()) == 0 })
	}
}

func TestStepDownWaitsForLeadAndQueuesAgain(t *testing.T) {
	t.Parallel()
	lead, cancelled, finish := slowToStop(t)
	a := newCandidate(t, "a").run(lead)
	first := a.elected()
	b := newCandidate(t, "b").run(untilCancelled)
	require.NoError(t, b.StepDown(testenv.Context(t)))
	assert.Equal(t, []string{"a", "b"}, a.names())

	brief, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, a.StepDown(brief), context.DeadlineExceeded)
	require.Error(t, testenv.Receive(t, cancelled))
	b.follows()
	require.NoError(t, first.Err(), "lead may still write while it winds down")

	finish()
	second := b.elected()
	testenv.Eventually(t, "it to queue again", func() bool { return a.node() != "" })
	require.NoError(t, b.StepDown(testenv.Context(t)))
	assert.Greater(t, a.elected().Token(), second.Token())
}

func TestStepDownReturnsOnlyOnceItHasResigned(t *testing.T) {
	t.Parallel()
	a, observer := newCandidate(t, "a").run(untilCancelled), newCandidate(t, "observer")
	a.elected()
	node := a.node()
	a.link.Delay(400 * time.Millisecond)
	require.NoError(t, a.StepDown(testenv.Context(t)))
	_, err := observer.client.Get(testenv.Context(t), node)
	require.ErrorIs(t, err, zkrecipes.ErrNoNode)
}

func TestLeadCanStepDown(t *testing.T) {
	t.Parallel()
	a := newCandidate(t, "a")
	terms := 0
	a.start(func(ctx context.Context, _ *zkrecipes.Grant) error {
		if terms++; terms < 3 {
			assert.NoError(t, a.StepDown(ctx))
		}
		return errFlush // only logged while stepping down
	})
	require.ErrorIs(t, testenv.Receive(t, a.result), errFlush)
	assert.Equal(t, 3, terms)
}
