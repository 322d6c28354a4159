package queue

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/zkrecipes/zkrecipes"
	"github.com/zkrecipes/zkrecipes/internal/zpath"
)

const (
	hexID     = "0123456789ab4def8123456789abcdef"
	curatorID = "_c_01234567-89ab-4def-8123-456789abcdef-"
)

var known = map[string]contender{
	curatorID + "lock-0000000007":              {sequence: 7, family: curatorMutex},
	"lock-0000000007":                          {sequence: 7, family: curatorMutex},
	curatorID + "latch-2147483647":             {sequence: math.MaxInt32, family: curatorLatch},
	curatorID + "__READ__0000000000":           {family: curatorReadWrite, mode: Reader},
	curatorID + "__WRIT__0000000000":           {family: curatorReadWrite, mode: Writer},
	hexID + "__lock__0000000012":               {sequence: 12, family: kazoo},
	hexID + "__rlock__0000000012":              {sequence: 12, family: kazoo, mode: Reader},
	"_c_" + hexID + "-lock-0000000003":         {sequence: 3, family: goZK},
	curatorID + "permit.v1.40-lock-0000000001": {sequence: 1, family: semaphore, mode: Permit, limit: 40},
	curatorID + "permit.v2.40-lock-0000000001": {sequence: 1, family: semaphore, mode: Permit},
	curatorID + "lock--2147483648":             {sequence: math.MaxInt64, family: curatorMutex},
	hexID + "__lock__-000000001":               {sequence: math.MaxInt64, family: kazoo},
}

var strays = []string{"", "leases", hexID, "0000000001", "-2147483648", "lock-", "lock-1", "lock-00000000001", "x-0000000001", "lock-0000000001x"}

func TestNamesOfEveryLibraryAreRead(t *testing.T) {
	for name, want := range known {
		want.name = name
		got, ok := parseContender(name)
		assert.True(t, ok, name)
		assert.Equal(t, want, got)
	}
	assert.Empty(t, Line(strays))
}

func TestLineIsInOrderOfArrival(t *testing.T) {
	want := []string{
		"z-lock-0000000002",
		"z-__WRIT__0000000005", "a-__READ__0000000005", // a writer, and the reader that it is becoming
		"a__lock__0000000010",
		"z-lock-2147483647", "a-lock--2147483648",
	}
	names := slices.Concat(want, strays)
	slices.Reverse(names)
	assert.Equal(t, want, Line(names))
}

func FuzzOwnNameIsReadBackAsWritten(f *testing.F) {
	for mode := range Permit + 1 {
		for naming := range zkrecipes.Kazoo + 1 {
			for _, sequence := range []int32{0, wornOut - 1, math.MaxInt32, math.MinInt32, -1} {
				f.Add(uint8(mode), uint8(naming), 3, sequence)
			}
		}
	}
	f.Add(uint8(Permit), uint8(zkrecipes.CuratorLock), math.MaxInt, int32(1))
	f.Fuzz(func(t *testing.T, mode, naming uint8, limit int, sequence int32) {
		spec := Spec{Client: new(zkrecipes.Client), Dir: "/", Mode: Mode(mode) % (Permit + 1), Naming: zkrecipes.Naming(naming % 4), Limit: limit}
		if spec.Validate() != nil {
			return
		}
		name := fmt.Sprintf("%s%010d", spec.newName(), sequence) // as the server formats it
		require.NoError(t, zpath.ValidateName("name", name))
		require.NotEqual(t, spec.newName(), spec.newName())
		c, ok := parseContender(name)
		require.True(t, ok, name)
		assert.Equal(t, spec.family(), c.family)
		assert.True(t, c.ours || sequence < 0)
		assert.Equal(t, spec.Mode.shared(), c.mode.shared())
		assert.NoError(t, spec.conflict(c, true))
		if sequence >= 0 {
			assert.EqualValues(t, sequence, c.sequence)
		} else {
			assert.GreaterOrEqual(t, c.sequence, int64(wornOut))
		}
	})
}

// Whatever else is in the directory, a place is never clear while a contender with an earlier number is there.
func FuzzNoNameLetsAPlaceOvertake(f *testing.F) {
	for name := range known {
		f.Add(name)
	}
	for _, name := range strays {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		other, isContender := parseContender(name)
		for _, spec := range []Spec{{}, {Mode: Writer}, {Naming: zkrecipes.Kazoo}, {Naming: zkrecipes.CuratorLatch}, {Mode: Permit, Limit: 1}} {
			spec.Dir = "/"
			p := &place{Spec: spec}
			p.created(spec.newName() + "0000000009")
			if err := p.readListing([]string{name, p.self.name}); err != nil {
				require.ErrorIs(t, err, zkrecipes.ErrIncompatible)
			} else {
				assert.Equal(t, !isContender || other.sequence > 9, p.clear())
			}
			require.ErrorIs(t, p.readListing([]string{name}), errNodeGone)
		}
	})
}
