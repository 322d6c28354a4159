package soak_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/zkrecipes/zkrecipes/internal/testenv"
)

const (
	clients = 4
	workers = 512
	// heapSlack covers buffers, tables and bounded caches that have yet to reach their size after the first round.
	heapSlack = 2 << 20
)

func TestLongUseUnderFaultsLeaksNothing(t *testing.T) {
	s := &soak{}
	for i := range clients {
		s.residents = append(s.residents, settle(t, i))
	}
	for _, a := range activities { // some leave a node that stays
		require.NoError(t, a.run(testenv.Context(t), s.residents[0], s.residents[1], s.serial.Add(1)), a.name)
	}
	began, idle := time.Now(), steadyCounts(t)
	t.Logf("%8s %10s %7s %10s %8s %8s  %s", "time", "operations", "failed", "reconnects", "expiries", "heap KiB", "at rest")
	var firstHeap, heap uint64
	for round := 1; round <= *rounds; round++ {
		s.run(t, *operations*round / *rounds)
		now := readCounts()
		for deadline := time.Now().Add(testenv.Patience); now != idle && time.Now().Before(deadline); now = readCounts() {
			time.Sleep(50 * time.Millisecond)
		}
		if heap = memory().HeapAlloc; round == 1 {
			firstHeap = heap
		}
		t.Logf("%8v %10d %7d %10d %8d %8d  %+v",
			time.Since(began).Round(time.Second), s.done.Load(), s.failed.Load(), s.reconnects, s.expiries, heap>>10, now)
		require.Equal(t, idle, now)
	}
	require.Less(t, heap, firstHeap+heapSlack)
	require.Equal(t, [2]int{*reconnects, *expiries}, [2]int{s.reconnects, s.expiries})
}

type soak struct {
	residents            []*resident
	serial               atomic.Int64 // makes paths unique, so that whatever is kept for each path shows
	done, failed         atomic.Int64
	reconnects, expiries int
}

// run works until that many operations have succeeded in all, with the faults spread evenly among them.
func (s *soak) run(t *testing.T, until int) {
	group, ctx := errgroup.WithContext(t.Context())
	defer func() { require.NoError(t, group.Wait()) }()
	for range workers {
		group.Go(func() error {
			for s.done.Load() < int64(until) {
				if err := s.act(ctx); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for ctx.Err() == nil {
		done, r := min(int(s.done.Load()), until), s.anyResident()
		switch {
		case s.expiries < *expiries*done / *operations:
			old := r.link.SessionID()
			r.link.Expire()
			testenv.Eventually(t, "a new session", func() bool { return r.link.SessionID() != old })
			s.expiries++
		case s.reconnects < *reconnects*done / *operations:
			require.NoError(t, r.Sync(t.Context())) // so that there is a connection to drop
			r.link.Drop()
			s.reconnects++
		case done == until:
			return
		default:
			time.Sleep(5 * time.Millisecond)
		}
	}
}

func (s *soak) anyResident() *resident { return s.residents[rand.N(clients)] }

func (s *soak) act(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, testenv.Patience)
	defer cancel()
	a := anyActivity()
	switch err := a.run(ctx, s.anyResident(), s.anyResident(), s.serial.Add(1)); {
	case err == nil:
		s.done.Add(a.calls)
	case causedByFault(err):
		s.failed.Add(1)
	default:
		return fmt.Errorf("%s: %w", a.name, err)
	}
	return nil
}

// counts must return to exactly what they were, whenever the work stops.
type counts struct {
	Goroutines, Sockets      int
	Watches, Nodes, Sessions int64
}

func readCounts() counts {
	server := testenv.Server()
	return counts{
		runtime.NumGoroutine(), testenv.Sockets(),
		watches(), server.Metric(0, "zk_znode_count"), server.Metric(0, "zk_global_sessions"),
	}
}

// watches counts each session once for each path that it watches. The server's own figure counts a persistent watch
// twice, and which kind a waiting candidate has depends on what it last saw of the line.
func watches() int64 { return int64(strings.Count(testenv.Server().Command(0, "wchp"), "\t0x")) }

// steadyCounts waits for background clean-up, and for the server to reap its empty containers.
func steadyCounts(t *testing.T) (last counts) {
	const enough = 30
	same := 0
	testenv.Eventually(t, "the counts to settle", func() bool {
		time.Sleep(50 * time.Millisecond)
		if now := readCounts(); now != last {
			last, same = now, 0
		}
		same++
		return same == enough
	})
	return last
}
