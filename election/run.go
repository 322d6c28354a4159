package election

import (
	"context"
	"errors"
	"maps"
	"slices"

	"go.uber.org/zap"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
)

var errSteppedDown = errors.New("stepping down")

// term is one call of a lead function.
type term struct {
	grant  *zkrecipes.Grant
	cancel context.CancelCauseFunc
	over   chan struct{} // lead has returned
}

// Run calls lead for each term won, and campaigns again after a loss. lead must return when its context ends.
// Its calls never overlap, and while the session lives nobody else is elected until it has returned; a lead
// that never returns keeps the leadership, or after a loss keeps it for one more session timeout.
//
// When ctx ends, Run cancels lead, waits for it, resigns, and returns nil unless lead failed for another reason
// than the cancellation. If lead returns by itself while still leader, Run resigns and returns its result.
// What lead returns after a loss or a StepDown is only logged. Once the client is closed, Run returns
// [zkrecipes.ErrClosed].
func (e *Election) Run(ctx context.Context, lead func(context.Context, *zkrecipes.Grant) error) error {
	if lead == nil {
		return session.Fail(ctx, "run for", e.spec.Dir, errors.New("the lead function is nil"))
	}
	for {
		grant, err := e.Campaign(ctx)
		again := false
		if err == nil {
			again, err = e.serve(ctx, grant, lead)
		}
		if ctx.Err() != nil && cancellation(ctx, err) {
			return nil
		}
		if !again || ctx.Err() != nil {
			return err
		}
		if !cancellation(ctx, err) {
			e.client().Log().Warn("leader failed while its term was ending", zap.String("path", e.spec.Dir), zap.Error(err))
		}
	}
}

// cancellation reports whether err says no more than that lead was told to stop.
func cancellation(ctx context.Context, err error, otherReasons ...error) bool {
	return async.OnlyStopped(ctx, err, append(otherReasons, errSteppedDown, zkrecipes.ErrLost)...)
}

// serve runs one term. It returns lead's result, and whether the term was cut short with another to follow.
func (e *Election) serve(ctx context.Context, grant *zkrecipes.Grant, lead func(context.Context, *zkrecipes.Grant) error) (again bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	t := &term{grant: grant, cancel: cancel, over: make(chan struct{})}
	e.mu.Lock()
	e.terms[t] = struct{}{}
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		delete(e.terms, t)
		e.mu.Unlock()
		cancel(nil)
		close(t.over)
	}()

	again = true // in case the term is over before lead can be called
	ended := grant.Do(ctx, func(work context.Context) error {
		err = lead(work, grant)
		again = ctx.Err() != nil
		return nil
	})
	if errors.Is(ended, zkrecipes.ErrClosed) {
		if cancellation(ctx, err, zkrecipes.ErrClosed) {
			return false, ended
		}
		return false, errors.Join(err, ended)
	}
	return again || errors.Is(ended, zkrecipes.ErrLost), err
}

// StepDown cancels the lead function that Run is calling, waits for it, and resigns; Run then queues again,
// behind the other candidates. On a follower it does nothing. ctx bounds only the wait.
//
// lead may call it, but only with its own context: StepDown then returns without waiting for lead.
func (e *Election) StepDown(ctx context.Context) error {
	err := e.spec.Validate()
	if err == nil {
		err = e.stepDown(ctx)
	}
	return session.Fail(ctx, "step down from", e.spec.Dir, err)
}

func (e *Election) stepDown(ctx context.Context) error {
	ctx, cancel := async.Within(ctx, e.client().Context())
	defer cancel()
	if err := context.Cause(e.client().Context()); err != nil {
		return err
	}
	e.mu.Lock()
	terms := slices.Collect(maps.Keys(e.terms))
	e.mu.Unlock()
	for _, t := range terms {
		t.cancel(errSteppedDown)
	}
	for _, t := range terms {
		if err := t.awaitResigned(ctx); err != nil && !errors.Is(err, errSteppedDown) {
			return err
		}
	}
	return nil
}

// awaitResigned outlasts Run, which gives the release of a cancelled term only a moment.
func (t *term) awaitResigned(ctx context.Context) error {
	if err := async.Await(ctx, t.over); err != nil {
		return err
	}
	if err := t.grant.Release(ctx); ctx.Err() != nil || !errors.Is(err, zkrecipes.ErrLost) {
		return err
	}
	return nil
}

func (e *Election) client() *session.Client { return (*session.Client)(e.spec.Client) }
