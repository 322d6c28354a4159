package shard_test

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/testenv"
	"github.com/zkrecipes/zkrecipes/membership/shard"
)

func TestMapFollowsOwnersFromBeforeTheGroupExists(t *testing.T) {
	g := newGroup(t, 4)
	m := g.watch()
	require.Zero(t, m.Shards())
	_, owned := m.OwnerOf("key")
	require.False(t, owned)

	changes, told := m.Changes(t.Context()), make(map[int]shard.Owner)
	awaitOwners := func(workers ...*worker) {
		want := make(map[int]shard.Owner)
		for _, w := range workers {
			for _, term := range g.held(w) {
				want[term.Number()] = shard.Owner{Shard: term.Number(), ID: w.ID(), Data: []byte(w.ID() + ":80"), Token: term.Grant().Token()}
			}
		}
		for !reflect.DeepEqual(want, told) {
			diff := testenv.Receive(t, changes)
			for _, owner := range append(diff.Added, diff.Updated...) {
				told[owner.Shard] = owner
			}
			for _, owner := range diff.Removed {
				delete(told, owner.Shard)
			}
		}
		for number := -1; number <= m.Shards(); number++ {
			owner, _ := m.Owner(number)
			require.Equal(t, want[number], owner)
		}
		owner, _ := m.OwnerOf("key")
		require.Equal(t, want[shard.For("key", m.Shards())], owner)
	}
	join := func(id string) *worker {
		cfg := static(id)
		cfg.Data = []byte(id + ":80")
		return g.join(cfg, idle)
	}

	a, b := join("a"), join("b")
	g.settle(all(a, b), 2, 2)
	awaitOwners(a, b)
	require.NoError(t, shard.Resize(t.Context(), a.client, path, 6))
	g.settle(all(a, b), 3, 3)
	awaitOwners(a, b)
	require.Equal(t, 6, m.Shards())
	g.stop(b)
	awaitOwners(a)
	b = join("b")
	g.settle(all(a, b), 3, 3)
	awaitOwners(a, b)

	require.NoError(t, m.Err())
	require.NoError(t, m.Close())
	require.ErrorIs(t, m.Err(), zkrecipes.ErrClosed)
	testenv.Eventually(t, "the channel to close", func() bool {
		_, open := <-changes
		return !open
	})
}

func TestMapServesWhatItKnewWhileCutOffAndThenCatchesUp(t *testing.T) {
	g := newGroup(t, 1)
	a := g.join(shard.Config{}, idle)
	client, link := testenv.Client(t)
	m, err := shard.Watch(testenv.Context(t), client, path)
	require.NoError(t, err)
	ownedBy := func(w *worker) bool {
		owner, _ := m.Owner(0)
		return owner.ID == w.ID()
	}

	link.Partition()
	link.Drop()
	testenv.Eventually(t, "the map to say that it is cut off", func() bool { return m.Err() != nil })
	g.stop(a)
	b := g.join(shard.Config{}, idle)
	require.True(t, ownedBy(a))
	link.Heal()
	testenv.Eventually(t, "the map to catch up", func() bool { return m.Err() == nil && ownedBy(b) })
}
