//go:build unix

package chaos

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/zkrecipes/zkrecipes/integration/chaos/history"
	"github.com/zkrecipes/zkrecipes/integration/chaos/workload"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
)

var clientFaults = []kind[*client]{
	{"drop connection", 0, 0, announced(func(c *client, _ fault) { c.link.Drop() })},
	{"slow link", timeout / 2, 2 * timeout, announced((*client).slowDown)},
	{"partition", timeout / 4, 2 * timeout, announced((*client).partition)},
	{"partition requests", timeout / 4, 2 * timeout, announced(silence(false))},
	{"partition replies", timeout / 4, 2 * timeout, announced(silence(true))},
	{"lose replies", timeout / 2, timeout, announced(loseReplies(func(*zktest.Frame) bool { return true }))},
	loseQueueReplies,
	{"pause client", 5 * timeout / 4, 2 * timeout, announced((*client).pause)},
	{"stall client", timeout / 10, timeout, announced((*client).pause)},
	{"kill client", 0, 3 * timeout / 2, announced((*client).crash)},
	{"expire session", 0, timeout / 2, (*client).expire},
	{"delete contender", 0, timeout / 2, deleteUnder(workload.Queues)},
	{"delete leader", 0, timeout / 2, deleteUnder(workload.Leader, workload.Group+"/planner")},
	{"delete worker", 0, timeout / 2, deleteUnder(liveWorkers)},
	{"delete listing", 0, timeout / 2, deleteUnder(workload.Members, workload.Services)},
}

// loseQueueReplies is the fault that can orphan a contender's node.
var loseQueueReplies = kind[*client]{"lose queue replies", timeout / 2, timeout, announced(loseReplies(func(f *zktest.Frame) bool {
	return slices.ContainsFunc(f.Steps, func(s zktest.Step) bool {
		return s.Op != zktest.OpCheck && s.Op != zktest.OpDelete && s.Op != zktest.OpSetData && strings.HasPrefix(s.Path, workload.Queues)
	})
}))}

func announced(inflict func(*client, fault)) func(*client, fault) {
	return func(c *client, f fault) {
		defer c.announce(c.process.name, f, "")()
		inflict(c, f)
	}
}

func (c *client) slowDown(f fault) {
	c.link.Delay(timeout / 200 * time.Duration(1+f.choice%20))
	time.Sleep(f.lasts)
	c.link.Delay(c.distance())
}

// partition ends with what was sent meanwhile arriving late or, half the time, never.
func (c *client) partition(f fault) {
	c.link.Partition()
	time.Sleep(f.lasts)
	if f.choice%2 == 0 {
		c.link.Drop()
	}
	c.link.Heal()
}

// silence holds back the frames of one direction. Handshakes are lost for good, or those that the client has long
// given up would open sessions in its name.
func silence(fromServer bool) func(*client, fault) {
	return func(c *client, f fault) {
		defer c.link.Intercept(func(ctx context.Context, frame *zktest.Frame) {
			if frame.FromServer == fromServer && frame.Op == zktest.OpConnect {
				frame.Bytes = nil
			} else if frame.FromServer == fromServer {
				<-ctx.Done()
			}
		})()
		time.Sleep(f.lasts)
	}
}

// loseReplies drops the connection in place of the reply to a write that was applied, a few times over.
func loseReplies(match func(*zktest.Frame) bool) func(*client, fault) {
	return func(c *client, f fault) {
		losses := make(chan struct{}, 1+f.choice%3)
		defer c.link.Intercept(func(_ context.Context, frame *zktest.Frame) {
			if frame.FromServer && frame.Write && !frame.Failed && match(frame) {
				select {
				case losses <- struct{}{}:
					c.link.Drop()
				default:
				}
			}
		})()
		time.Sleep(f.lasts)
		if len(losses) == 0 {
			c.miss(f)
		}
	}
}

func (c *client) miss(f fault) {
	c.log.Add(history.Event{Kind: history.Missed, Process: c.process.name, ID: f.name})
}

func (c *client) pause(f fault) {
	c.process.signal(syscall.SIGSTOP)
	time.Sleep(f.lasts)
	c.process.signal(syscall.SIGCONT)
}

func (c *client) crash(f fault) {
	c.process.kill()
	time.Sleep(f.lasts)
	c.start()
}
