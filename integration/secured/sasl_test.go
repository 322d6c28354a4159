package secured_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/barrier"
	"github.com/zkrecipes/zkrecipes/integration/zktest"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
)

func TestSASLIdentityOwnsNodesAcrossReconnectsAndSessions(t *testing.T) {
	t.Parallel()
	for user := range passwords {
		t.Run(user, func(t *testing.T) {
			t.Parallel()
			ctx := testenv.Context(t)
			c, link := testenv.Client(t, as(user))
			require.NoError(t, c.Commit(ctx, zkrecipes.Create("/node", nil)))
			for _, fault := range []func(){link.Drop, link.Expire} {
				fault()
				require.Equal(t, []zk.ACL{allFor("sasl", user)}, aclOf(t, c, "/node"))
			}
			stranger, _ := testenv.Client(t)
			_, err := stranger.Get(ctx, "/node")
			require.ErrorIs(t, err, zkrecipes.ErrNoAuth)
		})
	}
}

func TestWrongSASLCredentialsFailAtOnce(t *testing.T) {
	t.Parallel()
	for _, user := range []string{"ann", "nobody", `a",username="ann`} {
		err := refusal(t, testenv.Server().ConnectString(), zkrecipes.WithSASL(user, secret))
		require.ErrorIs(t, err, zkrecipes.ErrAuthFailed)
		require.ErrorContains(t, err, "SASL user or password")
	}
}

// spoilProof makes the server look as if it did not know the password.
func spoilProof(f *zktest.Frame) {
	if _, proof, found := bytes.Cut(f.Bytes, []byte("rspauth=")); found {
		copy(proof, strings.Repeat("0", len(proof)))
	}
}

func TestServerMustProveThatItKnowsThePassword(t *testing.T) {
	t.Parallel()
	link := testenv.Server().Link(t)
	link.Intercept(func(_ context.Context, f *zktest.Frame) { spoilProof(f) })
	err := refusal(t, testenv.Server().ConnectString(), as("ann"), zkrecipes.WithDialer(link.Dial))
	require.ErrorIs(t, err, zkrecipes.ErrAuthFailed)
	require.ErrorContains(t, err, "could not prove")
}

func TestCallsFailWhileAReconnectIsRefusedAndThenRecover(t *testing.T) {
	t.Parallel()
	ctx := testenv.Context(t)
	c, link := testenv.Client(t, as("ann"))
	mend := link.Intercept(func(_ context.Context, f *zktest.Frame) { spoilProof(f) })
	link.Drop()
	require.ErrorIs(t, c.Sync(ctx), zkrecipes.ErrAuthFailed)
	mend()
	testenv.Eventually(t, "the client to be let in", func() bool { return c.Sync(ctx) == nil })
}

func TestPartyThatIsRefusedAReconnectWithdrawsOnceLetIn(t *testing.T) {
	t.Parallel()
	ctx := testenv.Context(t)
	c, link := testenv.Client(t, as("ann"))
	observer, _ := testenv.Client(t, as("ann"))
	present := func() bool {
		names, err := observer.Children(ctx, "/barrier")
		require.NoError(t, err)
		return slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "party-") })
	}
	entered := background(func() error { return barrier.NewDouble(c, "/barrier", 2).Enter(ctx) })
	testenv.Eventually(t, "the party to arrive", present)
	session := link.SessionID()

	mend := link.Intercept(func(_ context.Context, f *zktest.Frame) { spoilProof(f) })
	link.Drop()
	require.ErrorIs(t, testenv.Receive(t, entered), zkrecipes.ErrAuthFailed)
	mend()
	testenv.Eventually(t, "the party to withdraw", func() bool { return !present() })
	require.Equal(t, session, link.SessionID())
}

func TestOneServersRefusalOfAReconnectFailsNoCall(t *testing.T) {
	t.Parallel()
	link, addr := testenv.Server().Link(t), testenv.Server().Address(0)
	c := link.Connect(addr+","+strings.Replace(addr, "127.0.0.1", "localhost", 1), as("ann"))
	var refused atomic.Bool
	link.Intercept(func(_ context.Context, f *zktest.Frame) {
		if bytes.Contains(f.Bytes, []byte("rspauth=")) && refused.CompareAndSwap(false, true) {
			spoilProof(f)
		}
	})
	link.Drop()
	require.NoError(t, c.Sync(testenv.Context(t)))
	require.True(t, refused.Load())
}

func TestServerThatRequiresSASL(t *testing.T) {
	t.Parallel()
	e := zktest.Start(t, zktest.WithSASLUser("ann", passwords["ann"]), zktest.WithConfig("sessionRequireClientSASLAuth=true"))
	require.ErrorIs(t, refusal(t, e.ConnectString()), zkrecipes.ErrAuthFailed)
	for _, wrong := range []zkrecipes.Option{as("bob"), zkrecipes.WithDigestAuth("ann", passwords["ann"])} {
		require.ErrorIs(t, refusal(t, e.ConnectString(), wrong), zkrecipes.ErrAuthFailed)
	}
	c, link := e.Client(t, as("ann"), zkrecipes.WithDigestAuth("ann", secret))
	link.Drop()
	require.NoError(t, c.Sync(testenv.Context(t)))
}

func TestServerThatToleratesAWrongPasswordIsLeft(t *testing.T) {
	t.Parallel()
	e := zktest.Start(t, zktest.WithSASLUser("ann", passwords["ann"]), zktest.WithConfig("allowSaslFailedClients=true"))
	require.ErrorIs(t, refusal(t, e.ConnectString(), as("bob")), zkrecipes.ErrAuthFailed)
}

func TestTransactionThatIdentitiesWouldSwellIsRefused(t *testing.T) {
	t.Parallel()
	ctx := testenv.Context(t)
	c, _ := tlsClient(t, certified(strings.Repeat("n", 4000)))
	ops := make([]zkrecipes.Op, 600)
	for i := range ops {
		ops[i] = zkrecipes.Create(fmt.Sprint("/", i), nil)
	}
	require.ErrorIs(t, c.Commit(ctx, ops...), zkrecipes.ErrTooLarge)
	require.NoError(t, c.Commit(ctx, ops[:100]...))
}
