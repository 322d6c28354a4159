package shard

import (
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/membership/shard/internal/store"
)

const (
	// slowStop is how long a revoked handler runs on before that is logged.
	slowStop = time.Second
	// slowStopsLogged is for each change, which can revoke thousands of shards.
	slowStopsLogged = 10
)

// valued is a grant's context with another's values. Deriving from the grant's own context, and not joining the
// two, is what tells a handler of a loss in the same instant.
type valued struct {
	context.Context
	values context.Context
}

func (v valued) Value(key any) any {
	if value := v.Context.Value(key); value != nil {
		return value
	}
	return v.values.Value(key)
}

// start grants a shard and runs its handler. The member's lock is held.
func (m *member) start(stored store.Grant, c *change) (*Shard, error) {
	if err := m.seat.Context().Err(); err != nil {
		return nil, err
	}
	grant, err := m.session.NewGrant(session.Claim{
		Path: m.group.Checkpoint(stored.Shard), Kind: session.KindShard, Token: stored.Token,
		Guards: []session.Op{session.Check(m.paths.live)}, Pin: m.pin,
	})
	if err != nil {
		return nil, err
	}
	s := &Shard{member: m, number: stored.Shard, stored: stored, grant: grant, began: time.Now(), done: make(chan struct{})}
	s.ctx, s.cancel = context.WithCancelCause(valued{grant.Context(), m.values})
	started := sync.OnceFunc(func() {
		m.started()
		c.done()
	})
	if !m.client.Callbacks().Go(func() { s.supervise(started) }) {
		_ = grant.Abandon()
		return nil, zkrecipes.ErrClosed
	}
	m.starting++
	c.assigned = append(c.assigned, s.number)
	c.pending.Add(1)
	if timeout := m.config.ProgressTimeout; timeout > 0 {
		s.clock = time.AfterFunc(timeout, s.checkProgress)
	}
	context.AfterFunc(grant.Context(), func() {
		if !m.client.Go(s.handBack) {
			s.handBack() // the session is over, so it waits for nothing
		}
	})
	return s, nil
}

// supervise calls the handler until its context ends, and then says that the work has stopped.
func (s *Shard) supervise(started func()) {
	m := s.member
	defer func() {
		stuck := m.handlers.leave(s)
		_ = s.grant.Abandon()
		started()
		if current := m.member.Load(); stuck {
			current.ackDue.Raise()
		}
	}()
	if !m.handlers.enter(s) {
		return
	}
	loaded := false
	for pause := again(); ; {
		var err error
		if !loaded {
			err = s.load()
			loaded = err == nil
		}
		began := time.Now()
		if loaded && s.grant.Err() == nil && s.ctx.Err() == nil {
			started()
			err = m.work(s.ctx, s)
		}
		if s.ctx.Err() != nil || s.grant.Err() != nil {
			if !async.OnlyStopped(s.ctx, err) {
				m.log.Warn("handler failed while stopping", zap.Int("shard", s.number), zap.Error(err))
			}
			return
		}
		const healthy = 10 * time.Second
		if time.Since(began) > healthy {
			pause.Reset()
		}
		m.log.Warn("handler ended early, and will be started again", zap.Int("shard", s.number), zap.Error(err))
		if async.Sleep(s.ctx, pause.NextBackOff()) != nil {
			return
		}
	}
}

// revoke tells the handler to stop, and swaps the progress clock for the revoke clock. The member's lock is held.
func (s *Shard) revoke(c *change) {
	m := s.member
	if s.revokedBy != nil || s.over {
		return
	}
	s.revokedBy = c
	c.revoked = append(c.revoked, s.number)
	c.pending.Add(1)
	s.cancel(ErrRevoked)
	s.stopClock()
	timeout := m.config.RevokeTimeout
	warnAfter := min(slowStop, timeout/2)
	s.clock = time.AfterFunc(warnAfter, func() {
		m.mu.Lock()
		slow := !s.over
		if slow {
			s.clock = time.AfterFunc(timeout-warnAfter, func() {
				s.forfeit(session.LossRevokeTimeout, fmt.Errorf("its handler did not stop within the revoke timeout of %v", timeout))
			})
		}
		m.mu.Unlock()
		if slow && c.slow.Add(1) <= slowStopsLogged {
			m.log.Warn("a revoked handler is slow to stop", zap.Int("shard", s.number), zap.Duration("timeout", timeout))
		}
	})
}

func (s *Shard) checkProgress() {
	m := s.member
	timeout := m.config.ProgressTimeout
	m.mu.Lock()
	left, running := timeout-s.silence(), s.revokedBy == nil && !s.over
	if running && left > 0 {
		s.clock.Reset(left)
	}
	m.mu.Unlock()
	if running && left <= 0 {
		s.forfeit(session.LossProgressTimeout, fmt.Errorf("its handler made no progress for %v", timeout))
	}
}

// forfeit ends the grant, and gives the handler no more time to stop.
func (s *Shard) forfeit(cause session.LossCause, why error) {
	s.grant.Lose(session.Label(cause, why))
	_ = s.grant.Abandon()
}

func (s *Shard) stopClock() {
	if s.clock != nil {
		s.clock.Stop()
	}
}

// handBack has the release acknowledged once the grant has settled.
func (s *Shard) handBack() {
	m := s.member
	_ = async.Await(m.session.Context(), s.grant.Settled())
	m.mu.Lock()
	s.over = true
	s.stopClock()
	c := s.revokedBy
	m.mu.Unlock()
	m.ackDue.Raise()
	if c != nil {
		c.report.Drain(c.group, s.number, c.began)
		c.done()
	}
}
