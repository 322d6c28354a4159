package queue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/wire"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

func TestNamedChildOfANodeThatWasNeverDeletedIsNoBaton(t *testing.T) {
	wait, endWait := context.WithCancelCause(t.Context())
	f := &follower{nodeWatch: nodeWatch{path: "/node", wake: async.NewSignal()}, endWait: endWait}
	f.hear(wire.Event{Type: zk.EventNodeCreated, Path: "/node/" + batonName})
	assert.NoError(t, wait.Err())
	assert.Empty(t, f.wake)
}

func TestBatonKeepsItsACLInUseUntilItsLastStepAndLeavesNothing(t *testing.T) {
	const node = "/dir/_c_01234567-89ab-8def-8123-456789abcdef-lock-0000000001"
	nodes := map[string]bool{node: true}
	for i, op := range batonOps(node) {
		require.NotEmpty(t, nodes, "before step %d", i)
		if op.Kind == session.OpCreate {
			nodes[op.Path] = true
		} else {
			delete(nodes, op.Path)
		}
		_, contends := parseContender(zpath.Name(op.Path))
		assert.Equal(t, op.Path == node, contends, op.Path)
	}
	assert.Empty(t, nodes)
}

func TestDeleteWakesAFollowerOnlyIfNoBatonComesInTime(t *testing.T) {
	const node, child = "/node", "/node/" + batonName
	gone, back := wire.Event{Type: zk.EventNodeDeleted, Path: node}, wire.Event{Type: zk.EventNodeCreated, Path: node}
	baton := []wire.Event{gone, back, {Type: zk.EventNodeCreated, Path: child}, {Type: zk.EventNodeDeleted, Path: child}, gone}
	for name, c := range map[string]struct {
		events []wire.Event
		gap    time.Duration
		woken  bool
		ended  error
	}{
		"baton":        {events: baton, gap: batonLag / 4, ended: errBaton},
		"late baton":   {events: baton, gap: 2 * batonLag, woken: true, ended: errBaton},
		"plain delete": {events: []wire.Event{gone}, woken: true},
		"put back":     {events: []wire.Event{gone, back, gone}, woken: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				wait, endWait := context.WithCancelCause(t.Context())
				f := &follower{nodeWatch: nodeWatch{path: node, wake: async.NewSignal()}, endWait: endWait}
				for _, event := range c.events {
					f.hear(event)
					time.Sleep(c.gap)
				}
				time.Sleep(batonLag)
				synctest.Wait()
				state, _ := f.state()
				assert.Equal(t, deleted, state)
				assert.Equal(t, c.woken, len(f.wake) > 0)
				assert.Equal(t, c.ended, context.Cause(wait))
			})
		})
	}
}
