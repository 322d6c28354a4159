package session_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/async"
	"github.com/zkrecipes/zkrecipes/internal/session"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/internal/wire"
)

// gather queues shares while both of the connection's senders wait for replies, so that they form one group.
func gather(t *testing.T, conn *session.Conn, link *zktest.Link, shares []session.Share) (outcomes []*async.Future[session.Shared], release func()) {
	t.Helper()
	_, release = link.Hold(func(f zktest.Frame) bool { return f.FromServer && f.Op == zktest.OpMulti })
	for range 2 {
		sent, pass := link.Hold(func(f zktest.Frame) bool { return !f.FromServer && f.Op == zktest.OpMulti })
		conn.Share(session.Share{Ops: []session.Op{session.Check("/")}})
		testenv.Receive(t, sent)
		pass()
	}
	for _, share := range shares {
		outcomes = append(outcomes, conn.Share(share))
	}
	return outcomes, release
}

// pairs returns shares that each create a node and a child of it.
func pairs(n, turns int) []session.Share {
	shares := make([]session.Share, n)
	for i := range shares {
		dir := fmt.Sprint("/", i)
		shares[i] = session.Share{
			Ops:   []session.Op{create(dir, zk.FlagContainer), create(dir+"/n-", zk.FlagEphemeralSequential)},
			Turns: turns, List: []string{dir},
		}
	}
	return shares
}

func TestGroupIsOneTransactionAndEachMemberGetsItsOwnResults(t *testing.T) {
	t.Parallel()
	conn, link := connect(t)
	outcomes, release := gather(t, conn, link, pairs(20, 3))
	release()
	for i, outcome := range outcomes {
		shared := must(t, outcome)
		require.Equal(t, []wire.OpResult{{Name: fmt.Sprint(i)}, {Name: "n-0000000000"}}, shared.Results)
		require.Equal(t, must(t, outcomes[0]).Zxid, shared.Zxid)
		require.Equal(t, must(t, conn.Get(fmt.Sprint("/", i))).Stat.Czxid, shared.Zxid)
		require.Equal(t, 3*i, shared.FirstTurn)
		require.Equal(t, []string{"n-0000000000"}, must(t, shared.Listings[0]))
	}
}

func TestGroupsSplitRatherThanRunOutOfTokensOrBytes(t *testing.T) {
	t.Parallel()
	conn, link := connect(t)
	shares := pairs(12, 100)
	for i := range shares[6:] {
		shares[6+i].Turns, shares[6+i].Ops[0].Data = 1, make([]byte, 400<<10)
	}
	const oversized = 8
	shares[oversized].Ops[0].Data = make([]byte, wire.MaxRequest)
	outcomes, release := gather(t, conn, link, shares)
	release()

	_, err := outcomes[oversized].Wait(testenv.Context(t))
	require.ErrorIs(t, err, wire.ErrTooLarge)
	tokens := map[int64]bool{}
	for i, outcome := range outcomes {
		for turn := 0; turn < shares[i].Turns && i != oversized; turn++ {
			shared := must(t, outcome)
			token, err := session.Token(shared.Zxid, shared.FirstTurn+turn)
			require.NoError(t, err)
			require.Equal(t, shared.Zxid, token>>8)
			tokens[token] = true
		}
	}
	require.Len(t, tokens, 605)
}

func TestFailingMembersFailAlone(t *testing.T) {
	t.Parallel()
	for _, culprits := range [][]int{{0}, {9}, {3, 4}, {0, 2, 5, 6, 9}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}} {
		t.Run(fmt.Sprint(culprits), func(t *testing.T) {
			t.Parallel()
			conn, link := connect(t)
			shares := pairs(10, 1)
			for _, i := range culprits {
				shares[i].Ops[1] = session.Delete("/missing")
			}
			outcomes, release := gather(t, conn, link, shares)
			release()
			for i, outcome := range outcomes {
				shared, err := outcome.Wait(testenv.Context(t))
				if slices.Contains(culprits, i) {
					require.Equal(t, &wire.RefusalError{Index: 1, Err: zk.ErrNoNode}, err)
				} else {
					require.NoError(t, err)
					require.Equal(t, fmt.Sprint(i), shared.Results[0].Name)
				}
			}
			require.Len(t, must(t, conn.Children("/")), 10-len(culprits))
		})
	}
}

func TestGroupWhoseReplyIsLostIsNotResentAndCanBeFound(t *testing.T) {
	t.Parallel()
	conn, link := connect(t)
	shares := pairs(5, 2)
	shares[0].Ops[1] = session.Delete("/missing") // so the reply that is lost is the second attempt's
	outcomes, release := gather(t, conn, link, shares)
	link.LoseNextReply()
	release()
	var want []string
	for i, outcome := range outcomes[1:] {
		shared, err := outcome.Wait(testenv.Context(t))
		require.ErrorIs(t, err, wire.ErrReplyLost)
		require.Equal(t, 2*i, shared.FirstTurn)
		want = append(want, fmt.Sprintf("/%d/n-0000000000", i+1))
	}
	found, err := currentConn(t, conn.Session().Client()).OwnNodes(testenv.Context(t), "/")
	require.NoError(t, err)
	require.ElementsMatch(t, want, found)
}

func TestSharesQueuedInAnExpiredSessionAreNeverSent(t *testing.T) {
	t.Parallel()
	conn, link := connect(t)
	var writes atomic.Int64
	link.Intercept(func(_ context.Context, f *zktest.Frame) {
		if isWrite(*f) {
			writes.Add(1)
		}
	})
	outcomes, _ := gather(t, conn, link, pairs(5, 1))
	link.Expire()
	link.Drop()
	testenv.Receive(t, conn.Session().Context().Done())
	for _, outcome := range append(outcomes, conn.Share(pairs(1, 1)[0])) {
		_, err := outcome.Wait(testenv.Context(t))
		require.ErrorIs(t, err, wire.ErrNotSent)
	}
	require.Empty(t, must(t, currentConn(t, conn.Session().Client()).Children("/")))
	require.Zero(t, writes.Load())
}

func TestShareAfterCloseIsNotSent(t *testing.T) {
	t.Parallel()
	conn, _ := connect(t)
	conn.Session().Client().Close()
	_, err := conn.Share(pairs(1, 1)[0]).Wait(testenv.Context(t))
	require.ErrorIs(t, err, wire.ErrNotSent)
}
