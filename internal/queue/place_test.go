package queue

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func BenchmarkReadListing(b *testing.B) {
	for _, size := range []int{8, 1000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var p place
			names := make([]string, size)
			for i := range names {
				names[i] = fmt.Sprintf("%s%010d", p.newName(), i)
			}
			p.created(names[size-1])
			rand.Shuffle(size, func(i, j int) { names[i], names[j] = names[j], names[i] })
			for b.Loop() {
				require.NoError(b, p.readListing(names))
			}
		})
	}
}
