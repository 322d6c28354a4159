package queue

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/assert"

	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

func TestDeleteWakesAFollowerOnlyIfNoBatonComesInTime(t *testing.T) {
	const gone, back = zk.EventNodeDeleted, zk.EventNodeCreated
	for name, c := range map[string]struct {
		events []zk.EventType
		gap    time.Duration
		woken  bool
		ended  error
	}{
		"baton":        {events: batonEvents[:], gap: batonLag / 4, ended: errBaton},
		"late baton":   {events: batonEvents[:], gap: 2 * batonLag, woken: true, ended: errBaton},
		"plain delete": {events: []zk.EventType{gone}, woken: true},
		"put back":     {events: []zk.EventType{gone, back}, woken: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				wait, endWait := context.WithCancelCause(t.Context())
				f := &follower{nodeWatch: nodeWatch{path: "/node", wake: async.NewSignal()}, endWait: endWait}
				for _, event := range c.events {
					f.hear(wire.Event{Type: event, Path: f.path})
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
