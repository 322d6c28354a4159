package async_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes/internal/async"
)

func TestCellMergesChangesForASlowReader(t *testing.T) {
	var cell async.Cell[int]
	changes := cell.Changes(t.Context())
	require.Zero(t, <-changes)
	_, changed := cell.Load()
	cell.Set(1)
	cell.Set(2)
	require.True(t, async.IsClosed(changed))
	cell.Close()
	cell.Set(3)
	require.Equal(t, 2, <-changes)
	_, open := <-changes
	require.False(t, open)
}

func TestCellKeepsTheValueThatItWasClosedWith(t *testing.T) {
	for range 200 {
		var cell async.Cell[int]
		var setter sync.WaitGroup
		setter.Go(func() {
			for range 200 {
				cell.Set(1)
			}
		})
		cell.CloseWith(2)
		setter.Wait()
		require.Equal(t, 2, cell.Get())
	}
}

func TestFutureKeepsItsFirstResultAndPrefersItToAnEndedContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	future := async.NewFuture[int]()
	_, err := future.Wait(ctx)
	require.Equal(t, context.Canceled, err)
	future.Resolve(1, nil)
	future.Fail(errors.New("late"))
	for range 20 {
		value, err := future.Wait(ctx)
		require.NoError(t, err)
		require.Equal(t, 1, value)
	}
}

func TestClosedGroupRefusesWorkAndWaitsForWhatIsRunning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var group async.Group
		finish := make(chan struct{})
		require.True(t, group.Go(func() { <-finish }))
		idle := group.Close()
		require.False(t, group.Go(func() { t.Error("ran") }))
		synctest.Wait()
		require.False(t, async.IsClosed(idle))
		close(finish)
		<-group.Close()
	})
}

func TestWithinTakesTheCauseOfWhatEndedIt(t *testing.T) {
	life, end := context.WithCancelCause(t.Context())
	before, cancelBefore := async.Within(t.Context(), life)
	defer cancelBefore()
	errOver := errors.New("over")
	end(errOver)
	after, cancelAfter := async.Within(t.Context(), life)
	defer cancelAfter()
	require.Equal(t, errOver, context.Cause(after))
	<-before.Done()
	require.Equal(t, errOver, context.Cause(before))
}

func TestThenRunsOnceWhicheverComesFirst(t *testing.T) {
	for range 1000 {
		future, runs := async.NewFuture[int](), make(chan int, 3)
		var racers sync.WaitGroup
		racers.Go(func() { future.Resolve(7, nil) })
		racers.Go(func() { future.Resolve(7, nil) })
		future.Then(func() {
			value, _ := future.Result()
			runs <- value
		})
		racers.Wait()
		require.Len(t, runs, 1)
		require.Equal(t, 7, <-runs)
	}
}
